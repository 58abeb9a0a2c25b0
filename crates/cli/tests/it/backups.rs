//! Backups, restores, and disks that are full.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::errors::assert_could_not_run;
use crate::matrix::sample;
use crate::replicas::wait_until_serving;
use crate::support::cluster::{Cluster, Home};
use crate::support::postgres::{Postgres, psql};
use crate::support::process::{Daemon, Outcome, run, sh, shell};
use crate::support::webhook::Webhook;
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
    let receipt = server.json("restore good.db --data data --replace");
    let kept = server.home.path().join(receipt["replaced"].as_str().unwrap());
    let again = server.run("restore good.db --data data --replace");
    assert_done(&again, &["kept as data/railsight.db.replaced-20"]);
    assert_eq!(fs::read(kept).unwrap(), b"damaged");
    server.start_server_again();
    assert_eq!(pairs(&server), 1);
}

#[test]
fn after_a_restore_no_notification_has_the_id_of_an_earlier_one() {
    let postgres = format!("--database {}", Postgres::shared().new_database(""));
    for database in ["", postgres.as_str()] {
        let hook = Webhook::answering("200 OK");
        let server = Cluster::start(&format!("{database} --webhook {}", hook.url));
        let delivery_about = |src: &str| {
            wait_until_serving(&server);
            for mesh in ["direct", "hub-relay"] {
                server.add(sample(src, "sink", 10.0, json!({"mesh": mesh})));
            }
            let find = || hook.taken().into_iter().find(|it| it.body.to_string().contains(src));
            wait_for("a notification", find, Option::is_some).unwrap().body["delivery_id"].clone()
        };
        assert_done(&server.run(&format!("backup good.db {database}")), &[]);
        let first = delivery_about("host-one");
        let restore = server.run(&format!("restore good.db --replace {database}"));
        assert_done(&restore, &[]);
        assert!(!restore.stderr.contains("locked out"), "{restore:?}");
        server.server.line_after(if database.is_empty() {
            "takes over"
        } else {
            "no longer leads"
        });
        assert_ne!(delivery_about("host-two"), first);
    }
}

#[test]
fn an_interrupted_restore_is_called_off_and_a_killed_one_is_taken_aloud() {
    let mut server = Cluster::start("");
    assert_done(&server.run("backup good.db"), &[]);
    add_pair(&server, "a");
    let offered = server.home.path().join("data/railsight.db.restored");
    for (signal, code, left) in [(Signal::SIGINT, Some(2), 1), (Signal::SIGKILL, None, 0)] {
        server.server.signal(Signal::SIGSTOP);
        let mut restore = Daemon::start(&mut server.script("exec $R restore good.db --replace"));
        wait_for("the restored file", || offered.exists(), |&is_there| is_there);
        restore.signal(signal);
        assert_eq!(restore.exit_code(), code);
        server.server.kill();
        server.start_server_again();
        assert_eq!(pairs(&server), left);
    }
    assert_mentions(&server.server.log(), &["a restored backup takes over", ".replaced-"]);
}

#[test]
fn a_move_to_postgresql_warns_of_other_tokens_and_leaves_no_file_to_back_up_by_mistake() {
    let mut old = Cluster::start("");
    assert_done(&old.run("backup good.db"), &[]);
    old.server.kill();
    let database = format!("--database {}", Postgres::shared().new_database(""));
    let early = Cluster::start(&database);
    let restore = old.run(&format!("restore good.db --replace {database}"));
    assert_done(&restore, &[]);
    assert_mentions(&restore.stderr, &["agent-token", "locked out", "a new database"]);
    drop(early);

    let mut moved = Cluster::start_in(old.home, &database);
    moved.server.kill();
    assert_could_not_run(&moved.run("restore good.db --data data"), &["not empty"]);
    let backup = "backup stale.db --data data";
    assert_could_not_run(&moved.run(backup), &["kept its data in postgres://", "--database"]);
    let back = moved.run("restore good.db --data data --replace");
    assert_mentions(&back.stderr, &["locked out", "delete those files"]);
    assert_done(&moved.run(backup), &[]);
}

#[test]
fn a_url_is_no_data_folder_and_is_not_repeated() {
    let (home, url) = (Home::new(), "postgres://u:hunter2@127.0.0.1:1/d");
    home.write("railsight.toml", format!("[server]\ndata = {url:?}"));
    for command in ["backup x.db", "restore x.db", "server --listen 127.0.0.1:0"] {
        for place in [format!("--data {url}"), "--config railsight.toml".into()] {
            let outcome = run(&mut home.railsight(&format!("{command} {place}")));
            assert_could_not_run(&outcome, &["cannot be a URL", "--database"]);
            assert!(!outcome.stderr.contains("hunter2"), "{outcome:?}");
        }
    }
}

#[test]
fn another_programs_database_is_left_alone_and_an_emptied_one_is_announced() {
    let mut server = Cluster::start("");
    assert!(!server.server.log().contains("starts afresh"));
    assert_done(&server.run("backup good.db"), &[]);
    server.server.signal(Signal::SIGTERM);
    assert_eq!(server.server.exit_code(), Some(0));
    sh(&format!("cd {}; rm -f data/railsight.db*", server.home.path().display()));

    // Without our ledger of migrations, the tables are anybody's.
    let mut foreign = fs::read(server.home.path().join("good.db")).unwrap();
    while let Some(at) = foreign.windows(10).position(|it| it == b"migrations") {
        foreign[at] = b'x';
    }
    let file = server.home.write("data/railsight.db", &foreign);
    let start = server.run("server --data data --listen 127.0.0.1:0");
    assert_could_not_run(&start, &["data/railsight.db", "another program's tables"]);
    assert!(fs::read(file).unwrap() == foreign);

    server.home.write("data/railsight.db", "");
    server.start_server_again();
    assert_mentions(&server.server.log(), &["data/railsight.db is empty", "starts afresh"]);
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
