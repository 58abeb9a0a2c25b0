//! Moving a test or a benchmark into the VM lab.

use std::process::Command;
use std::sync::{Mutex, PoisonError};

use super::process::{Daemon, sh};

/// The lab's own variable: which node a script runs for.
pub(crate) fn node() -> Option<usize> {
    std::env::var_os("RAILSIGHT_IN_LAB").and(std::env::var("NODE").ok()?.parse().ok())
}

/// Runs this program again inside a lab with `options`. In a folded lab, only as node 1.
pub(crate) fn run_self(options: &str, arguments: &str) {
    // Two emulated machines at once would spoil each other's timing.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);

    let script = tempfile::NamedTempFile::new().unwrap();
    let only_first = if options.contains("--fold") { "[ $NODE = 1 ] || exit 0" } else { "" };
    let program = std::env::current_exe().unwrap();
    std::fs::write(
        &script,
        format!("{only_first}\nRAILSIGHT_IN_LAB=1 exec '{}' {arguments}", program.display()),
    )
    .unwrap();
    let mut lab = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../lab/rdma-vm"));
    let outcome = super::process::run(
        lab.args(["--timeout", "600", "--memory", "1536"])
            .args(options.split(' '))
            .arg(script.path()),
    );
    println!("{}{}", outcome.stdout, outcome.stderr);
    assert_eq!(outcome.code, Some(0));
    assert!(!outcome.stdout.contains("running 0 tests"));
}

/// Runs `scenario`, the body of the calling test, inside a lab.
pub(crate) fn inside(options: &str, scenario: impl FnOnce()) {
    match node() {
        Some(_) => scenario(),
        None => run_self(
            options,
            &format!("--exact --nocapture {}", std::thread::current().name().unwrap()),
        ),
    }
}

/// Runs one of perftest's programs from node 1 to node 2 on rail 0 of a folded lab, and returns its
/// report.
pub(crate) fn perftest(program: &str, options: &str) -> String {
    // GID 1 is the IPv4 one.
    let end = |node| format!("timeout 200 {program} -F -x 1 {options} -d rxe_n{node}r0");
    let mut server = Daemon::start(&mut super::process::shell(&format!("exec {}", end(2))));
    // perftest listens on port 18515, 0x4853.
    let sockets = || std::fs::read_to_string("/proc/net/tcp").unwrap();
    super::wait_for("perftest to listen", sockets, |sockets| {
        sockets.contains(":4853 00000000:0000 0A")
    });
    let report = sh(&format!("{} 127.0.0.1", end(1)));
    assert_eq!(server.exit_code(), Some(0));
    report
}

/// Its `BW average` for that many messages of 64 KiB, in megabytes a second.
pub(crate) fn ib_write_bw(messages: u32) -> f64 {
    let report = perftest("ib_write_bw", &format!("-s 65536 -n {messages}"));
    let row = report.lines().skip_while(|line| !line.contains("BW average")).nth(1).unwrap();
    // What perftest calls MB is MiB.
    row.split_whitespace().nth(3).unwrap().parse::<f64>().unwrap() * 1.048_576
}

/// The `t_typical` and `t_avg` of a latency report, in microseconds.
pub(crate) fn typical_and_average(report: &str) -> (f64, f64) {
    let row = report.lines().skip_while(|line| !line.contains("t_typical")).nth(1).unwrap();
    let column = |at| row.split_whitespace().nth(at).unwrap().parse().unwrap();
    (column(4), column(5))
}
