//! The kernel's MAD device. Soft RoCE has no queue pair 0 and no `issm`, so only the SA's side is tried.

use std::io::ErrorKind;
use std::time::Duration;

use railsight_model::text::hex;
use railsight_umad::{LocalPort, Umad, Wish, choose, ports};
use railsight_wire::mad::{Arrival, Mad, MadPort, Status, sa};

use crate::support::assert_mentions;
use crate::support::process::sh;

/// Node 2 asks node 1, at `fd77::1` on rail 1. Over IPv4, the kernel matches no response to its request.
pub(super) fn long_messages_pass_through_the_kernel_both_ways(node: usize) {
    sh("modprobe ib_umad");
    let question: Vec<_> = (0..1000).map(|n| (n % 251) as u8).collect();
    // More than one window of segments, and the last of them not full.
    let answer = &question.repeat(20)[7..];
    if node == 1 { serve(&question, answer) } else { ask(answer) }
}

fn serve(question: &[u8], answer: &[u8]) {
    let ports = ports().unwrap();
    let refusal = choose(&ports, &Wish::Any).unwrap_err().to_string();
    assert_mentions(&refusal, &["needs a physical InfiniBand port", "rxe_n1r1:1 is Ethernet"]);

    let port = ports.into_iter().find(|port| port.device == "rxe_n1r1").unwrap();
    let port = LocalPort { issm: Some("/dev/null".into()), ..port };
    let mut manager = Umad::open(&port).unwrap();
    manager.claim_for_manager().unwrap();
    let mut bystander = Umad::open(&port).unwrap();
    assert_eq!(bystander.claim_for_manager().unwrap_err().kind(), ErrorKind::AddrInUse);

    sh("barrier serving");
    let arrival = manager.receive(manager.now() + Duration::from_secs(60)).unwrap();
    let Some(Arrival::Mad(from, query)) = arrival else { panic!("{arrival:?}") };
    let (headers, asked) = query.bytes().split_at(sa::HEADER_BYTES);
    assert_eq!((from.queue_pair, query.transaction().0, asked), (1, 77, question));
    let response = Mad::from_bytes(&[headers, answer].concat()).response(Status::OK);
    manager.respond(from, &response, response.bytes().len()).unwrap();
    sh("barrier answered");
}

fn ask(answer: &[u8]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/lab/sa_client.py");
    let printed = sh(&format!(
        "cd /sys/class/infiniband/rxe_n2r1/ports/1/gids; index=$(grep -ls ^fd77 [0-9] | head -1)
         barrier serving; python3 -IS '{script}' rxe_n2r1 $index fd77::1"
    ));
    assert_eq!(printed.trim(), hex(answer));
    sh("barrier answered");
}
