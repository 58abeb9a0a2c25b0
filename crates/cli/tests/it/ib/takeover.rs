//! Starting on a fabric that OpenSM has set up.

use super::{SMALL, assert_sound, lids};
use crate::support::assert_mentions;
use crate::support::ibsim::{Ibsim, field};

#[test]
fn no_lid_and_no_route_of_any_of_opensms_engines_changes() {
    let cases = [
        ("--radix 8 --hosts 64 --levels 3", "-R ftree"),
        ("--radix 8 --hosts 64 --levels 3 --remove-links 6", "-R ftree -a roots"),
        ("--radix 12 --hosts 60 --remove-links 4", "-R minhop --lmc 1"),
        ("--radix 8 --hosts 24 --ring", "-R updn -a roots"),
    ];
    for (shape, flags) in cases {
        let fabric = Ibsim::fat_tree(shape);
        fabric.opensm_once("host00007", flags);
        let (before, tables) = (lids(&fabric), fabric.tool("dump_fts -n"));
        let outcome = fabric.sm_once("host00000", "--guid2lid /dev/null");
        assert_eq!(outcome.code, Some(0), "{outcome:#?}");
        assert_eq!(lids(&fabric), before);
        // OpenSM leaves some switches without a route to each other, and we add those.
        let after = fabric.tool("dump_fts -n");
        for (old, new) in tables.split("Unicast lids").zip(after.split("Unicast lids")) {
            let lost = old.lines().find(|line| line.starts_with("0x") && !new.contains(line));
            assert_eq!(lost, None, "{shape} {flags}: {old} became {new}");
        }
        assert_sound(&fabric);
        let last_host = fabric.tool("smpquery -D portinfo 0,1,3 1");
        assert_eq!(field(&last_host, "SMLid"), before["0x0200000000100001"].to_string());
    }
}

#[test]
fn keys_get_the_indexes_that_opensm_gives_them() {
    let [ours, theirs] = [true, false].map(|is_ours| {
        let fabric = Ibsim::fat_tree(SMALL);
        fabric.write(
            "keys",
            "b=0x8102: ALL=full; z=0x0005: ALL; a=0x8201: ALL=full; c=0x8300: ALL_CAS;",
        );
        if is_ours {
            assert_eq!(fabric.sm_once("host00000", "--partitions keys").code, Some(0));
        } else {
            fabric.opensm_once("host00000", "-P keys");
        }
        ["0", "0,1,3", "0,1 3", "0,1 0"]
            .map(|port| fabric.tool(&format!("smpquery -D pkeys {port}")))
    });
    assert_eq!(ours, theirs);
}

#[test]
fn opensms_partitions_prefix_and_qos_are_kept_with_its_files_and_refused_without() {
    let qos = "qos TRUE\nqos_sl2vl 0,1,2,3,9,10,15,15,15,15,15,15,15,15,15,15\n\
               qos_vlarb_high 0:4,9:16\nqos_vlarb_low 1:64,2:128,3:192\n";
    let cases = [
        ("partition_config_file partitions.conf\n", "P_Key tables", "smpquery -D pkeys 0,1,3"),
        ("subnet_prefix 0xfec0000000000001\n", "subnet prefix", "smpquery -D portinfo 0,1,3 1"),
        (qos, "QoS", "smpquery -D sl2vl 0,1 3"),
    ];
    for (options, reason, query) in cases {
        let fabric = Ibsim::fat_tree(SMALL);
        fabric.write("opensm.conf", options);
        fabric.write(
            "partitions.conf",
            "b=0x8102, ipoib: ALL=full;\na=0x8201: 0x0200000000100005;\n",
        );
        fabric.opensm_once("host00007", "-F opensm.conf");
        let shown = || {
            fabric.tool(query).lines().filter(|line| !line.contains("SMLid")).collect::<String>()
        };
        let before = shown();

        let refusal = fabric.sm_once("host00000", "");
        assert_eq!(refusal.code, Some(2), "{refusal:#?}");
        assert_mentions(&refusal.stderr, &[reason, "--force"]);
        let faithful = fabric.sm_once("host00000", "--config opensm.conf");
        assert_eq!((faithful.code, shown()), (Some(0), before.clone()), "{faithful:#?}");
        assert_eq!(fabric.sm_once("host00000", "--force").code, Some(0));
        assert_ne!(shown(), before);
    }
}
