//! Reading `/sys`, where any file may be missing, vanish or refuse to be read.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// The kernel's view of the host's devices.
#[derive(Clone, Debug)]
pub struct Sysfs {
    root: Dir,
}

impl Sysfs {
    pub fn system() -> Self {
        Self::at("/sys")
    }

    /// A tree in which `dir` stands for `/sys`.
    pub fn at(dir: impl AsRef<Path>) -> Self {
        Self { root: Dir(dir.as_ref().into()) }
    }

    pub(crate) fn dir(&self, path: &str) -> Dir {
        self.root.join(path)
    }
}

/// A folder of attributes, which need not exist.
#[derive(Clone, Debug)]
pub(crate) struct Dir(PathBuf);

impl Dir {
    pub(crate) fn join(&self, path: &str) -> Self {
        Self(self.0.join(path))
    }

    /// With every link followed.
    pub(crate) fn real_path(&self) -> Option<PathBuf> {
        self.0.canonicalize().ok()
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.0.join(path).exists()
    }

    /// The names in the folder, sorted.
    pub(crate) fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.flat_map(|entry| entry.file_name().into_string()).collect();
        names.sort();
        names
    }

    /// None for an empty attribute too.
    pub(crate) fn text(&self, path: &str) -> Option<String> {
        let text = fs::read_to_string(self.0.join(path)).ok()?;
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub(crate) fn parse<T: FromStr>(&self, path: &str) -> Option<T> {
        self.text(path)?.parse().ok()
    }

    /// The number in `0x1003`.
    pub(crate) fn hex(&self, path: &str) -> Option<u32> {
        u32::from_str_radix(self.text(path)?.strip_prefix("0x")?, 16).ok()
    }

    /// The number that leads `4: ACTIVE` or `2.5 Gb/sec (1X SDR)`.
    pub(crate) fn leading<T: FromStr>(&self, path: &str) -> Option<T> {
        self.text(path)?.split([':', ' ']).next()?.parse().ok()
    }
}
