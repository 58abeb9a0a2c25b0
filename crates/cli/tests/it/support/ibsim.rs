//! A fabric under ibsim, with railsight, OpenSM and the stock tools attached to it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::process::{Daemon, Outcome, run};
use super::{RAILSIGHT, wait_for};

fn lab_script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../lab").join(name)
}

/// Ends when dropped, so declare it before the managers that run on it.
pub(crate) struct Ibsim {
    simulator: Child,
    folder: TempDir,
}

impl Ibsim {
    /// `shape` is the arguments of `lab/fat-tree`. The top switches are listed in the file `roots`.
    pub(crate) fn fat_tree(shape: &str) -> Self {
        Self::edited(shape, "", |net| net)
    }

    /// Like [`Self::fat_tree`], with further flags for ibsim and a change to its topology file.
    pub(crate) fn edited(shape: &str, flags: &str, edit: impl FnOnce(String) -> String) -> Self {
        let folder = TempDir::with_prefix("ibsim").unwrap();
        let mut generator = Command::new(lab_script("fat-tree"));
        let made =
            run(generator.args(shape.split(' ')).args(["--roots", "roots"]).current_dir(&folder));
        assert_eq!(made.code, Some(0), "{}", made.stderr);
        fs::write(folder.path().join("net"), edit(made.stdout)).unwrap();
        let summary: Value = serde_json::from_str(&made.stderr).unwrap();
        let log = File::create(folder.path().join("ibsim.log")).unwrap();
        let simulator = Command::new("ibsim")
            .args(
                summary["ibsim_args"].as_str().unwrap().split(' ').chain(flags.split_whitespace()),
            )
            .args(["-s", "net"])
            .env("IBSIM_SOCKNAME", folder.path().file_name().unwrap())
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .expect("scripts/test installs ibsim");
        let ibsim = Self { simulator, folder };
        wait_for("ibsim's prompt", || ibsim.read("ibsim.log"), |log| log.contains("sim>"));
        ibsim
    }

    /// How many MADs have been sent so far: ibsim makes one read for each.
    pub(crate) fn mads(&self) -> u64 {
        Self::mads_of(self.id())
    }

    pub(crate) fn id(&self) -> u32 {
        self.simulator.id()
    }

    pub(crate) fn mads_of(simulator: u32) -> u64 {
        let io = fs::read_to_string(format!("/proc/{simulator}/io")).unwrap();
        field(&io, "syscr").trim().parse().unwrap()
    }

    pub(crate) fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join(name)).unwrap_or_default())
            .into_owned()
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Gives ibsim a command such as `Unlink "leaf0003"[36]`. It does not wait for the effect.
    pub(crate) fn console(&self, command: &str) {
        self.simulator
            .stdin
            .as_ref()
            .unwrap()
            .write_all(format!("{command}\n").as_bytes())
            .unwrap();
    }

    /// Runs `line`, split at spaces, attached at `node`. Files are those of the simulator's folder.
    pub(crate) fn command(&self, node: &str, line: &str) -> Command {
        let words =
            line.split_whitespace().map(|word| if word == "railsight" { RAILSIGHT } else { word });
        let (folder, mut command) = (self.folder.path(), Command::new("ibsim-run"));
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default());
        command.args(words).current_dir(folder).env("PATH", path).env("SIM_HOST", node);
        command.env("IBSIM_SOCKNAME", folder.file_name().unwrap()).env("HOME", folder);
        command.env("OSM_TMP_DIR", folder).env("OSM_CACHE_DIR", folder.join("opensm"));
        command.env_remove("XDG_DATA_HOME").env_remove("RAILSIGHT_SERVER");
        fs::create_dir_all(folder.join("opensm")).unwrap();
        command
    }

    /// What a tool prints, from the first host. It must succeed.
    #[track_caller]
    pub(crate) fn tool(&self, line: &str) -> String {
        run(&mut self.command("", line)).succeeded(line)
    }

    /// `railsight sm`, with a data folder for each node.
    pub(crate) fn sm(&self, node: &str, flags: &str) -> Daemon {
        Daemon::start(&mut self.command(node, &format!("railsight sm --data {node} {flags}")))
    }

    pub(crate) fn sm_once(&self, node: &str, flags: &str) -> Outcome {
        run(&mut self.command(node, &format!("railsight sm --once --data {node} {flags}")))
    }

    /// Its log has `SUBNET UP` as soon as it is written.
    pub(crate) fn opensm(&self, node: &str, flags: &str) -> Daemon {
        Daemon::start(&mut self.command(node, &format!("opensm -d 2 -f stdout {flags}")))
    }

    pub(crate) fn opensm_once(&self, node: &str, flags: &str) {
        let outcome = run(&mut self.command(node, &format!("opensm --once -f stdout {flags}")));
        assert!(outcome.stdout.contains("SUBNET UP"), "{outcome:#?}");
    }

    /// The verdict of `lab/check-routes` on the tables that the switches hold.
    pub(crate) fn check_routes(&self) -> Value {
        self.write("topology", &self.tool("ibnetdiscover"));
        self.write("tables", &self.tool("dump_fts -n"));
        // Debian's Python has Debian's numpy.
        let mut checker = Command::new("/usr/bin/python3");
        run(checker
            .arg(lab_script("check-routes"))
            .args(["topology", "tables"])
            .current_dir(&self.folder))
        .json()
    }
}

impl Drop for Ibsim {
    fn drop(&mut self) {
        let _may_have_ended = self.simulator.kill();
        self.simulator.wait().unwrap();
    }
}

/// Waits until `manager` has logged `SUBNET UP` for the `count`th time.
#[track_caller]
pub(crate) fn wait_for_up(manager: &Daemon, count: usize) {
    wait_for("SUBNET UP", || manager.log(), |log| log.matches("SUBNET UP").count() >= count);
}

/// The value in a line of `smpquery` such as `Lid:....5`.
#[track_caller]
pub(crate) fn field<'a>(output: &'a str, name: &str) -> &'a str {
    let value =
        output.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix([':', '.']));
    value.unwrap_or_else(|| panic!("no {name} in:\n{output}")).trim_start_matches('.')
}
