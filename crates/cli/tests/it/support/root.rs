//! A throwaway copy of this machine's file system, to install into or to stand for an image. Needs root.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::{NamedTempFile, TempDir};

use super::places::REPOSITORY;
use super::process::{Daemon, Outcome, run, sh};

/// Writes go to memory. It has no real device, no systemd to talk to, and no checkout.
const ENTER: &str = r#"
    mount -t tmpfs changes "$1"; cd "$1"; mkdir upper work root
    mount -t overlay copy -o lowerdir=/,upperdir="$1/upper",workdir="$1/work" root; cd root
    for folder in dev run tmp; do mount -t tmpfs "$folder" "$folder"; done
    mount -t proc proc proc; mount -t sysfs -o ro sysfs sys
    for device in null zero random urandom; do : > "dev/$device"; mount --bind "/dev/$device" "dev/$device"; done
    if [ -d ".$2" ]; then mount -t tmpfs hidden ".$2"; fi
    exec chroot . sh -c 'echo entered; exec sleep infinity'
"#;

/// Whatever runs in it ends when it is dropped.
pub(crate) struct Root {
    _keeper: Daemon,
    first_process: u32,
    _mount_point: TempDir,
}

impl Root {
    pub(crate) fn in_network(namespace: &str) -> Self {
        let mount_point = tempfile::tempdir().unwrap();
        let mut command = Command::new("nsenter");
        command.arg(format!("--net=/run/netns/{namespace}"));
        command.args(["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", ENTER, "sh"]);
        command.arg(mount_point.path()).arg(fs::canonicalize(REPOSITORY).unwrap());
        let keeper = Daemon::start(&mut command);
        keeper.line_after("entered");
        Self { first_process: child_of(&keeper), _keeper: keeper, _mount_point: mount_point }
    }

    /// Done from within, where no link can lead to this machine's own files.
    #[track_caller]
    pub(crate) fn copy_in(&self, file: impl AsRef<Path>, inside: &str) {
        let mut command = self.command();
        command.args(["install", "-D", "-m", "755", "/proc/self/fd/0", inside]);
        let outcome = run(command.stdin(fs::File::open(file).unwrap()));
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    }

    #[track_caller]
    pub(crate) fn write(&self, inside: &str, content: impl AsRef<[u8]>) {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, content).unwrap();
        self.copy_in(&file, inside);
    }

    /// Runs the words that are added to it. The program is the child of the process that this starts.
    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--target", &self.first_process.to_string()]);
        command.args(["--mount", "--net", "--pid", "--root", "--wd"]);
        command.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
        command
    }

    pub(crate) fn run(&self, script: &str) -> Outcome {
        run(self.command().args(["sh", "-ec", script]))
    }

    /// Runs a script that must succeed, and returns what it printed.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        self.run(script).succeeded(script)
    }
}

#[track_caller]
pub(crate) fn child_of(parent: &Daemon) -> u32 {
    sh(&format!("ps -o pid= --ppid {}", parent.id())).trim().parse().unwrap()
}

/// The first word of a line of `/proc/PID/status`, such as `Uid`, for a program that runs in a [`Root`].
#[track_caller]
pub(crate) fn status_of(program: &Daemon, field: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{}/status", child_of(program))).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    line.unwrap().split_whitespace().next().unwrap().into()
}

/// Ends it as systemd and the kubelet do, and gives its exit status.
#[track_caller]
pub(crate) fn terminate(mut program: Daemon) -> Option<i32> {
    sh(&format!("kill -TERM {}", child_of(&program)));
    program.exit_code()
}
