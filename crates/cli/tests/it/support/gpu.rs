//! Hosts with make-believe GPUs. `lab/gpu/host.h` describes the stand-in for NVIDIA's libraries.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use super::process::sh;

/// The folder that holds the stand-in under its three names.
static LIBRARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/../../lab/gpu");
    let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/gpu");
    sh(&format!(
        "mkdir -p '{folder}' && cd '{folder}'
         headers=$('{sources}/fetch-headers')
         cc -O2 -Wall -Wextra -Wmissing-declarations -Werror -shared -fPIC -isystem \"$headers\" \
             '{sources}'/*.c -lm -o $$.so
         mv $$.so stand-in.so
         for name in libcuda.so.1 libnccl.so.2 libnvidia-ml.so.1; do
             [ -L $name ] || ln -s stand-in.so $name
         done"
    ));
    folder.into()
});

/// Every change takes effect at once, in the middle of a run too.
pub(crate) struct GpuHost(TempDir);

impl GpuHost {
    /// Each GPU has room for messages of up to 16 MiB.
    pub(crate) fn new(gpus: usize) -> Self {
        let host = Self(tempfile::tempdir().unwrap());
        host.set("gpus", gpus);
        host
    }

    /// Puts `command`, and whatever it starts, on this host.
    pub(crate) fn runs<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env("LD_LIBRARY_PATH", &*LIBRARIES).env("FAKE_GPU_HOST", self.0.path())
    }

    /// Somebody else's job starts on that GPU.
    pub(crate) fn occupy(&self, gpu: usize) {
        self.set("busy", gpu);
    }

    /// Caps the busbw of every collective that it takes part in.
    pub(crate) fn limit(&self, gb_per_s: f64) {
        self.set("rate", gb_per_s * 1e9);
    }

    /// Operations of `bytes` or more never end.
    pub(crate) fn hang_from(&self, bytes: u64) {
        self.set("hang", bytes);
    }

    /// Results of `bytes` or more have one wrong value. Below 1 KiB that includes the messages by
    /// which the ranks keep in step.
    pub(crate) fn corrupt_from(&self, bytes: u64) {
        self.set("wrong", bytes);
    }

    /// Undoes the four above.
    pub(crate) fn mend(&self) {
        for fault in ["busy", "rate", "hang", "wrong"] {
            self.set(fault, "");
        }
    }

    /// What NCCL says it uses, such as `IB`. Otherwise `Socket`.
    pub(crate) fn network(&self, name: &str) {
        self.set("network", name);
    }

    pub(crate) fn free_memory(&self, bytes: u64) {
        self.set("memory", bytes);
    }

    /// How many contexts our own processes hold on its GPUs.
    pub(crate) fn contexts(&self) -> usize {
        let files = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        let is_held =
            |file: &Path| File::open(file).is_ok_and(|file| file.try_lock_shared().is_err());
        files.filter(|file| is_held(file)).count()
    }

    /// The `NCCL_*` and `CUDA_*` variables of its last run.
    pub(crate) fn environment(&self) -> BTreeMap<String, String> {
        let text = self.get("environment");
        let variables = text.lines().filter_map(|line| line.split_once('='));
        variables.map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// How often its last run has called NCCL with this count of elements.
    pub(crate) fn calls(&self, elements: u64) -> usize {
        self.get("calls").lines().filter(|call| call.ends_with(&format!(" {elements}"))).count()
    }

    fn get(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap_or_default()
    }

    fn set(&self, file: &str, value: impl ToString) {
        let draft = self.0.path().join("draft");
        fs::write(&draft, value.to_string()).unwrap();
        fs::rename(draft, self.0.path().join(file)).unwrap();
    }
}
