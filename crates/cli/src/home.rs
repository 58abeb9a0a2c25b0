//! This user's railsight folder: the default data folder, and where servers leave a signpost to
//! theirs so that commands on the same machine find a token.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use nix::unistd::geteuid;

/// The second serves accounts that have no home, such as `nobody`.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let xdg =
        std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let data = xdg.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
    data.map(|data| data.join("railsight"))
        .into_iter()
        .chain([std::env::temp_dir().join(format!("railsight-{}", geteuid()))])
}

/// Somebody else may have made a folder of that name under `/tmp`.
fn is_ours(folder: &Path) -> bool {
    let owned = |metadata: fs::Metadata| metadata.uid() == geteuid().as_raw();
    fs::symlink_metadata(folder).is_ok_and(owned) && fs::metadata(folder).is_ok_and(owned)
}

pub(crate) fn folder() -> anyhow::Result<PathBuf> {
    let usable = |folder: &PathBuf| {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok() && is_ours(folder)
    };
    candidates().find(usable).context("neither the home folder nor the temporary one is writable. Choose a data folder with --data")
}

/// Like [`folder`], but makes none.
pub(crate) fn existing_folder() -> Option<PathBuf> {
    candidates().find(|folder| is_ours(folder))
}

/// Stands until it is dropped.
pub(crate) struct Signpost(PathBuf);

impl Signpost {
    pub(crate) fn put_up(server: SocketAddr, data: &Path) -> anyhow::Result<Self> {
        let servers = folder()?.join("servers");
        fs::create_dir_all(&servers)?;
        let file = servers.join(server.to_string());
        fs::write(&file, data.canonicalize()?.as_os_str().as_bytes())?;
        Ok(Self(file))
    }
}

impl Drop for Signpost {
    fn drop(&mut self) {
        let _the_next_server_overwrites_it = fs::remove_file(&self.0);
    }
}

/// The data folder of the server that this user started last at `server`, an address of this machine.
pub(crate) fn data_folder_of(server: SocketAddr) -> Option<PathBuf> {
    let ips = [server.ip(), Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()];
    let names = ips.map(|ip| SocketAddr::new(ip, server.port()).to_string());
    let files = candidates()
        .filter(|folder| is_ours(folder))
        .flat_map(|folder| names.clone().map(|name| folder.join("servers").join(name)));
    let (_, newest) =
        files.filter_map(|file| Some((fs::metadata(&file).ok()?.modified().ok()?, file))).max()?;
    Some(OsString::from_vec(fs::read(newest).ok()?).into())
}
