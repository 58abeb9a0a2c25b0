//! The subnet administrator, as `saquery` and a joining host find it.

use railsight_model::ib::MulticastGroup;
use railsight_model::{Gid, Guid, Pkey};
use railsight_wire::mad::sa::{JoinState, MemberRecord};
use railsight_wire::mad::{Mad, Method};

use super::{SMALL, lids};
use crate::support::assert_mentions;
use crate::support::ibsim::{Ibsim, field, wait_for_up};
use crate::support::process::run;

/// No stock tool joins a group. This sends an SA request, given in hex, to a LID, and prints the status.
const SENDER: &str = r#"
import ctypes, sys
umad = ctypes.CDLL("libibumad.so.3")
umad.umad_get_mad.restype = ctypes.c_void_p
port = umad.umad_open_port(None, 0)
agent = umad.umad_register(port, 3, 2, 0, None)
packet = ctypes.create_string_buffer(1024)
ctypes.memmove(umad.umad_get_mad(packet), bytes.fromhex(sys.argv[2]), 256)
umad.umad_set_addr(packet, int(sys.argv[1]), 1, 0, 0x80010000)
assert umad.umad_send(port, agent, packet, 256, 30000, 0) == 0
assert umad.umad_recv(port, packet, ctypes.byref(ctypes.c_int(256)), 30000) >= 0
print(ctypes.string_at(umad.umad_get_mad(packet) + 4, 2).hex())
"#;

fn host_guid(host: u64) -> Guid {
    Guid(0x0200_0000_0010_0001 + 2 * host)
}

#[test]
fn saquery_reads_the_records_and_a_join_reaches_the_switches() {
    let fabric = Ibsim::fat_tree(SMALL);
    let manager = fabric.sm("host00005", "");
    wait_for_up(&manager, 1);
    let lids = lids(&fabric);
    let [near, master, far] = [0, 5, 14].map(|host| lids[&format!("0x{}", host_guid(host))]);
    let saquery = |arguments: &str| fabric.tool(&format!("saquery -t 30000 {arguments}"));

    assert_eq!(field(&saquery(&format!("NR {far}")), "NodeDescription"), "host00014");
    assert_eq!(saquery("NR 999"), "");
    assert_eq!(field(&saquery("-s"), "EndPortLid"), master.to_string());
    assert_eq!(field(&saquery("SMIR"), "SMState"), "3");
    assert_eq!(field(&saquery(&format!("PIR {far}")), "LinkState"), "Active");
    let path = saquery(&format!("--src-to-dst {near}:{far}"));
    let terms = ["pkey", "mtu", "rate", "pkt_life"].map(|name| field(&path, name));
    assert_eq!(terms, ["0xFFFF", "0x84", "0x91", "0x92"]);

    fabric.write("send.py", SENDER);
    for host in [0, 14] {
        let mut asked = MemberRecord::default();
        asked.set_mgid(MulticastGroup::ipoib_broadcast(Pkey::DEFAULT, 2).mgid);
        asked.set_port(Gid::new(0xfe80 << 48, host_guid(host))).set_join_state(JoinState::FULL);
        let given = MemberRecord::MGID | MemberRecord::PORT | MemberRecord::JOIN_STATE;
        let join = Mad::query(Method::SET, &asked, given);
        let hex: String = join.bytes().iter().map(|byte| format!("{byte:02x}")).collect();
        let line = format!("/usr/bin/python3 send.py {master} {hex}");
        let outcome = run(&mut fabric.command(&format!("host{host:05}"), &line));
        assert_eq!(outcome.stdout.trim(), "0000", "{outcome:#?}");
    }
    assert_eq!(field(&saquery("-g"), "Mlid"), "0xC000");
    let link = saquery(&format!("LR {far}"));
    let table = fabric.tool(&format!("ibroute -M {}", field(&link, "ToLID")));
    assert_mentions(&table, &["leaf0003", "1 valid mlids"]);
    let row = table.lines().find_map(|line| line.strip_prefix("0xc000")).unwrap();
    assert_eq!(row.matches('x').count(), 2, "the host's port and one uplink:\n{table}");
    let route = fabric.tool(&format!("ibtracert -m 0xc000 {near} {far}"));
    assert_mentions(&route, &["leaf0000", "leaf0003", "host00014"]);
}
