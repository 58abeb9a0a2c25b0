//! A newcomer's first minutes.

use nix::sys::signal::Signal;

use crate::support::cluster::Home;
use crate::support::netns::Network;
use crate::support::process::{Daemon, run, sh};
use crate::support::{RAILSIGHT, assert_mentions, wait_for};

#[test]
fn up_works_unprivileged_and_alone_and_its_commands_work_as_printed() {
    let (network, home) = (Network::new(2, 1), Home::new());
    // `nobody` has no home, and may not be let into the checkout.
    let folder = home.path().display();
    sh(&format!("cp {RAILSIGHT} {folder}/railsight; chmod 1777 {folder}"));
    let as_nobody = |host: usize, command: &str| {
        let user = "setpriv --reuid 65534 --regid 65534 --clear-groups env HOME=/nonexistent";
        let script = home.write(
            &format!("command{host}"),
            format!("hostname host{host}; exec {user} TMPDIR={folder} {command}"),
        );
        home.script(&format!("exec {} unshare --uts sh {}", network.on(host), script.display()))
    };

    let mut up = Daemon::start(&mut as_nobody(1, "./railsight up"));
    let join = format!("RAILSIGHT_TOKEN={}", up.line_after("RAILSIGHT_TOKEN="));
    let (watch, restart) =
        (up.line_after("in another terminal:\n"), up.line_after("listens on the network:\n"));
    assert_mentions(&up.log(), &["no RDMA devices found", "UDP self-probe on lo: round trip p50"]);
    let status = run(&mut as_nobody(1, &watch));
    assert_eq!(status.code, Some(0), "{status:?}");
    assert_mentions(
        &status.stdout,
        &["UNKNOWN", "UDP", "self-probe", "host1 is not measured: it is the only host"],
    );
    let sockets = sh(&format!("{} ss -Hltun", network.on(1)));
    assert!(
        sockets.lines().count() >= 4 && sockets.lines().all(|socket| socket.contains("127.0.0.1:")),
        "{sockets}"
    );

    up.signal(Signal::SIGINT);
    assert_eq!(up.exit_code(), Some(0));
    let up = Daemon::start(&mut as_nobody(1, &restart));
    up.line_after("is up");
    let _second = Daemon::start(&mut as_nobody(2, &join));
    let status = wait_for(
        "both hosts",
        || run(&mut as_nobody(1, &watch)).stdout,
        |status| status.contains("2 of 2 hosts measured"),
    );
    assert_mentions(&status, &["FIT", "by UDP only", "host2"]);
}
