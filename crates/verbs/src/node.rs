//! The character device through which user space reaches an RDMA device.
//!
//! libibverbs leaves a device that it cannot reach out of its list without saying why, so we look
//! for ourselves first.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind};

#[derive(Debug)]
pub(crate) struct Node {
    /// Its folder in sysfs, such as `/sys/class/infiniband_verbs/uverbs0`.
    folder: PathBuf,
    /// Tells it from a later node of the same name.
    inode: u64,
}

impl Node {
    /// Finds the node of `device` in the file system at `root`, and checks that we may open it.
    pub(crate) fn find(root: &Path, device: &str) -> Result<Self, Error> {
        let error = |kind, cause: &str| Error::new(kind, "ibv_open_device", device, cause);
        if !entries(&root.join("sys/class/infiniband")).any(|entry| entry.file_name() == device) {
            return Err(error(ErrorKind::NoDevice, "the kernel has no RDMA device of that name"));
        }
        let class = root.join("sys/class/infiniband_verbs");
        if !class.exists() {
            return Err(error(ErrorKind::NoProvider, "the kernel module ib_uverbs is not loaded"));
        }
        let serves_device = |entry: &fs::DirEntry| {
            fs::read_to_string(entry.path().join("ibdev")).is_ok_and(|name| name.trim() == device)
        };
        let gone = || error(ErrorKind::NoDevice, "the kernel is adding or removing the device");
        let entry = entries(&class).find(serves_device).ok_or_else(gone)?;
        let node = Self { inode: inode(&entry.path()).ok_or_else(gone)?, folder: entry.path() };

        let file = root.join("dev/infiniband").join(entry.file_name());
        match File::options().read(true).write(true).open(&file) {
            Ok(_) => Ok(node),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(error(ErrorKind::NoProvider, &format!("{} is missing", file.display())))
            }
            Err(cause) => {
                Err(error(ErrorKind::of(&cause), &format!("{}: {cause}", file.display())))
            }
        }
    }

    /// The node goes first in a removal. rxe and siw then wait for us to close the device, which
    /// until then answers every call as usual.
    pub(crate) fn exists(&self) -> bool {
        inode(&self.folder) == Some(self.inode)
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn inode(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().map(|metadata| metadata.ino())
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEVICE: &str = "sys/class/infiniband/mlx5_0/node_type";
    const CLASS: &str = "sys/class/infiniband_verbs/abi_version";
    const ENTRY: &str = "sys/class/infiniband_verbs/uverbs3/ibdev";
    const FILE: &str = "dev/infiniband/uverbs3";

    fn create(root: &Path, file: &str) {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), "mlx5_0\n").unwrap();
    }

    #[test]
    fn each_missing_piece_is_named() {
        let root = tempfile::tempdir().unwrap();
        for (missing, kind, words) in [
            (DEVICE, ErrorKind::NoDevice, "no RDMA device"),
            (CLASS, ErrorKind::NoProvider, "ib_uverbs"),
            (ENTRY, ErrorKind::NoDevice, "adding or removing"),
            (FILE, ErrorKind::NoProvider, "uverbs3 is missing"),
        ] {
            let error = Node::find(root.path(), "mlx5_0").unwrap_err();
            assert_eq!(error.kind, kind);
            assert!(error.to_string().contains(words), "{error}");
            create(root.path(), missing);
        }
        assert!(Node::find(root.path(), "mlx5_0").unwrap().exists());
        for name in ["", "..", "mlx5", "mlx5_0/"] {
            assert_eq!(Node::find(root.path(), name).unwrap_err().kind, ErrorKind::NoDevice);
        }
    }

    #[test]
    fn a_node_that_comes_back_under_the_same_name_is_another_node() {
        let root = tempfile::tempdir().unwrap();
        for file in [DEVICE, ENTRY, FILE] {
            create(root.path(), file);
        }
        let node = Node::find(root.path(), "mlx5_0").unwrap();
        fs::rename(&node.folder, root.path().join("removed")).unwrap();
        assert!(!node.exists());
        create(root.path(), ENTRY);
        assert!(!node.exists());
    }
}
