//! Backups, restores, and disks that are full.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::errors::assert_could_not_run;
use crate::matrix::sample;
use crate::replicas::wait_until_serving;
use crate::support::cluster::{Cluster, Home};
use crate::support::postgres::{Postgres, psql};
use crate::support::process::{Outcome, run, sh, shell};
use crate::support::{assert_mentions, http, wait_for};

#[track_caller]
fn assert_done(outcome: &Outcome, phrases: &[&str]) {
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    assert_mentions(&outcome.stdout, phrases);
}

fn pairs(server: &Cluster) -> Value {
    wait_until_serving(server);
    server.get("bench/matrix")["total"].clone()
}

fn add_pair(server: &Cluster, src: &str) {
    server.add(sample(src, "sink", 90.0, Value::Null));
}

#[test]
fn a_live_servers_data_and_tokens_go_from_sqlite_to_postgresql_and_back() {
    let old = Cluster::start("");
    let _agents = old.udp_agents(2);
    add_pair(&old, "a");
    assert_done(&old.run("host maintenance n2 --reason fan"), &[]);
    assert_done(&old.run("backup first.db"), &["Backed up", "2 hosts"]);
    let file = old.home.path().join("first.db");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_could_not_run(&old.run("backup first.db"), &["first.db", "exists already"]);

    let database = format!("--database {}", Postgres::shared().new_database(""));
    assert_eq!(old.json(&format!("restore first.db {database}"))["rows"]["hosts"], 2);
    assert_could_not_run(
        &old.run(&format!("restore first.db {database}")),
        &["not empty", "--replace"],
    );
    let [leader, follower] = [(); 2].map(|()| Cluster::start(&database));
    assert_eq!(follower.token("agent-token"), old.token("agent-token"));
    assert_mentions(
        &follower.run("status").stdout,
        &["n2 is not measured: it is in maintenance: fan"],
    );
    assert!(follower.stored_sequences("n1")[0].starts_with(&[1, 2]));
    add_pair(&follower, "b");
    assert_could_not_run(
        &leader.run("backup second.db"),
        &["keeps its data in postgres://", "--database"],
    );
    assert_done(&old.run(&format!("backup second.db {database}")), &["2 hosts"]);

    let restore = format!("restore first.db {database}");
    assert_could_not_run(&old.run(&restore), &["a server is using", "--replace"]);
    assert_eq!(pairs(&follower), 2);
    assert_done(&old.run(&format!("{restore} --replace")), &["Restored"]);
    leader.server.line_after("no longer leads");
    assert_eq!([pairs(&follower), pairs(&leader)], [1, 1]);

    let home = Home::new();
    let restore = format!("restore {}/second.db --data data", old.home.path().display());
    assert_done(&run(&mut home.railsight(&restore)), &["Restored"]);
    let new = Cluster::start_in(home, "");
    assert_eq!((pairs(&new), new.token("token")), (2.into(), old.token("token")));
}

#[test]
fn a_live_server_on_sqlite_goes_on_from_a_backup_only_when_told_to() {
    let mut server = Cluster::start("");
    add_pair(&server, "a");
    assert_done(&server.run("backup good.db --data data"), &[]);
    add_pair(&server, "b");
    assert_could_not_run(&server.run("restore good.db"), &["a server is using", "--replace"]);

    let good = fs::read(server.home.path().join("good.db")).unwrap();
    for (content, says) in
        [(&good[..good.len() / 2], "damaged"), (b"text", "damaged"), (b"", "no backup")]
    {
        server.home.write("bad.db", content);
        assert_could_not_run(
            &server.run("restore bad.db --replace"),
            &[says, "Nothing was changed"],
        );
    }
    assert_could_not_run(&server.run("restore absent.db --replace"), &["No such file"]);
    assert_could_not_run(&server.run("backup x.db --data absent"), &["no database in absent"]);
    assert_eq!(pairs(&server), 2);

    assert_done(&server.run("restore good.db --replace"), &["Restored"]);
    assert_eq!(pairs(&server), 1);
    add_pair(&server, "c");
    server.server.kill();
    server.start_server_again();
    assert_eq!(pairs(&server), 2);

    // The way out for a damaged database, which is kept.
    server.server.signal(Signal::SIGTERM);
    assert_eq!(server.server.exit_code(), Some(0));
    server.home.write("data/railsight.db", "damaged");
    let start = server.run("server --data data --listen 127.0.0.1:0");
    assert_could_not_run(&start, &["data/railsight.db", "is damaged", "railsight restore"]);
    assert_could_not_run(&server.run("restore good.db --data data"), &["not empty"]);
    assert_done(&server.run("restore good.db --data data --replace"), &[]);
    assert_eq!(
        fs::read(server.home.path().join("data/railsight.db.replaced")).unwrap(),
        b"damaged"
    );
    server.start_server_again();
    assert_eq!(pairs(&server), 1);
}

/// A small file system. Needs root.
struct Disk(PathBuf);

impl Disk {
    fn at(folder: PathBuf, size: &str) -> Self {
        sh(&format!("mkdir {0}; mount -t tmpfs -o size={size} none {0}", folder.display()));
        Self(folder)
    }

    fn fill(&self) {
        let outcome = run(&mut shell(&format!("cat /dev/zero >> {}/filler", self.0.display())));
        assert_mentions(&outcome.stderr, &["No space left"]);
    }

    fn make_room(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        run(&mut shell(&format!("umount --lazy {}", self.0.display())));
    }
}

/// Fills the disk under a server, and returns how many pairs it has acknowledged by the end.
fn outlast_full_disk(server: &Cluster, disk: &Disk) -> usize {
    let (mut sent, mut acknowledged, token) = (0, 0, server.token("token"));
    let mut send = || {
        let batch = (sent..sent + 50).map(|n| sample(&format!("h{n}"), "sink", 90.0, Value::Null));
        let body = Value::from_iter(batch).to_string();
        let route = "POST /api/v1/bench/samples";
        let answer = http::request(&server.address, route, Some(&token), body.as_bytes()).unwrap();
        (sent, acknowledged) = (sent + 50, acknowledged + if answer.0 == 200 { 50 } else { 0 });
        answer
    };
    for _twice in 0..2 {
        assert_eq!(send().0, 200);
        disk.fill();
        let (status, refusal) = wait_for("a refusal", &mut send, |answer| answer.0 != 200);
        assert_eq!(status, 503);
        assert_mentions(&refusal, &["disk is full", "make room"]);
        assert!(server.get("events")["events"].is_array());
        disk.make_room();
    }
    assert_eq!(send().0, 200);
    acknowledged
}

#[test]
fn a_full_disk_is_refused_by_name_and_costs_sqlite_nothing_acknowledged() {
    let home = Home::new();
    let disk = Disk::at(home.path().join("data"), "4m");
    let mut server = Cluster::start_in(home, "");
    let acknowledged = outlast_full_disk(&server, &disk);
    server.server.kill();
    server.start_server_again();
    assert_eq!(pairs(&server), acknowledged);

    assert_done(&server.run("backup good.db"), &[]);
    server.server.signal(Signal::SIGTERM);
    assert_eq!(server.server.exit_code(), Some(0));
    disk.fill();
    let before = fs::read(disk.0.join("railsight.db")).unwrap();
    for command in [
        "server --data data --listen 127.0.0.1:0",
        "restore good.db --data data --replace",
        "backup data/copy.db --data data",
    ] {
        assert_could_not_run(&server.run(command), &["disk is full"]);
        assert!(fs::read(disk.0.join("railsight.db")).unwrap() == before, "{command}");
    }
    let left = sh(&format!("ls -A {}", disk.0.display()));
    assert!(!left.contains(".railsight-") && !left.contains("copy") && !left.contains("restored"));
    disk.make_room();
    server.start_server_again();
    assert_eq!(pairs(&server), acknowledged);
    // Before the home folder goes.
    drop(disk);
}

#[test]
fn a_full_disk_is_refused_by_name_and_costs_postgresql_nothing_acknowledged() {
    let (postgres, home) = (Postgres::shared(), Home::new());
    let disk = Disk::at(home.path().join("disk"), "16m");
    let folder = disk.0.display();
    sh(&format!("chmod a+x {}; chown nobody {folder}", home.path().display()));
    let superuser = postgres.url.replacen("//railsight:", "//postgres:", 1);
    psql(&superuser, &format!("CREATE TABLESPACE small OWNER railsight LOCATION '{folder}'"));
    let url = postgres.new_database("TABLESPACE small");

    let mut server = Cluster::start(&format!("--database {url}"));
    let acknowledged = outlast_full_disk(&server, &disk);
    server.server.kill();
    server.start_server_again();
    assert_eq!(pairs(&server), acknowledged);
    drop(server);
    psql(&superuser, &format!("DROP DATABASE {} (FORCE)", url.rsplit('/').next().unwrap()));
}
