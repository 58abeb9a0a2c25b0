//! The fixtures are one small fat tree under ibsim, with an LMC of 1.

use std::collections::BTreeSet;

use railsight_formats::ibnetdiscover::{read, write};
use railsight_model::ib::{NodeKind, Topology};

use crate::{PREFIXES, fixture, prefixed, wrapped};

fn recording() -> String {
    fixture("ib/ibnetdiscover.txt")
}

/// Each direction of each cable, with what every form tells of it.
fn cables(topology: &Topology) -> BTreeSet<String> {
    let ends = topology.links().flat_map(|(a, b)| [(a, b), (b, a)]);
    ends.map(|(near, far)| {
        let guid = topology[topology.end_port(near)].guid;
        let rate = topology[near].rate;
        format!("{} {guid:?} {rate:?} {}", topology.port_name(near), topology.port_name(far))
    })
    .collect()
}

#[test]
fn what_is_read_is_written_back_to_the_byte() {
    let (text, mut written) = (recording(), Vec::new());
    let reading = read(&text).unwrap();
    assert_eq!(reading.warnings, []);
    write(&mut written, &reading.topology, reading.origin).unwrap();
    let undated = |text: &str| text.lines().skip(2).collect::<Vec<_>>().join("\n");
    assert_eq!(undated(&String::from_utf8(written).unwrap()), undated(&text));
}

#[test]
fn every_form_gives_the_same_cables() {
    let expected = cables(&read(&recording()).unwrap().topology);
    assert_eq!(expected.len(), 16);
    for name in ["ib/ibnetdiscover-ports.txt", "ib/ibsim.net"] {
        let reading = read(&fixture(name)).unwrap();
        assert_eq!(
            (cables(&reading.topology), reading.warnings),
            (expected.clone(), vec![]),
            "{name}"
        );
    }
}

#[test]
fn prompts_prefixes_wrapping_and_spacing_change_nothing() {
    for text in [recording(), fixture("ib/ibnetdiscover-ports.txt")] {
        let expected = read(&text).unwrap().topology;
        let others = [
            format!("Last login: \"today\"\n[root@a ~]# ibnetdiscover\n{text}[root@a ~]# "),
            text.replace([' ', '\t'], " \u{a0}"),
            text.replace('\t', "").replace("\n\n", "\n"),
            text.replacen("leaf0001", "leaibwarn: [7] mad_rpc: failed\nf0001", 2),
            prefixed("> ", &wrapped(&text, 60)),
            text.replace('"', "”").replace('\'', "’"),
            text.repeat(2),
            text.trim_end().into(),
        ];
        for variant in PREFIXES.map(|prefix| prefixed(prefix, &text)).iter().chain(&others) {
            let reading = read(variant).unwrap();
            assert_eq!((&reading.topology, reading.warnings), (&expected, vec![]), "{variant}");
        }
    }
}

#[test]
fn a_file_cut_anywhere_gives_true_lids_and_a_warning() {
    let text = recording();
    let whole = read(&text).unwrap().topology;
    let first_cable = text.find("\"H-").unwrap();
    for cut in (first_cable..text.trim_end().len()).map(|end| &text[..end]) {
        let reading = read(cut).unwrap();
        assert!(!reading.warnings.is_empty(), "{cut}");
        for (port, lids) in reading.topology.addressed() {
            let same = whole.find(reading.topology[port.node].guid).unwrap().port(port.number);
            assert_eq!(whole[same].lids.unwrap().base(), lids.base(), "{cut}");
        }
    }
}

#[test]
fn a_port_with_two_cables_is_refused_with_both_lines() {
    let text = recording().replacen("\"S-0200000000200002\"[4]", "\"S-0200000000200002\"[3]", 1);
    assert_eq!(
        read(&text).unwrap_err().to_string(),
        "line 14: spine0000[3] is cabled to leaf0001[4], but to leaf0001[3] on line 13"
    );
}

#[test]
fn chassis_ports_routers_and_odd_descriptions_are_read() {
    let reading = read(concat!(
        "Switch 24 \"S-0000000000000001\" # \"a \"b\" # lid 9 lmc 2\" enhanced port 0 lid 6 lmc 0\n",
        "[13][ext 6] \"R-0000000000000002\"[1](3) # \"gw\" lid 4 4xXDR (scp)\n",
        "# [14] \"H-0000000000000009\"[1](9) # \"gone\" lid 5 4xXDR\n",
        "Rt 2 \"R-0000000000000002\" # \"gw\"\n",
        "[1](3) \"S-0000000000000001\"[13][ext 6] # lid 4 lmc 0 \"x\" lid 6 4xXDR\n",
    ))
    .unwrap();
    let (topology, [(a, b)]) =
        (&reading.topology, &reading.topology.links().collect::<Vec<_>>()[..])
    else {
        panic!("{reading:?}")
    };
    assert_eq!(
        [*a, *b].map(|port| topology.port_name(port)),
        ["a \"b\" # lid 9 lmc 2[13]", "gw[1]"]
    );
    assert_eq!((topology.top_lid().0, reading.count(NodeKind::Router)), (6, 1));
    assert_eq!(reading.warnings, []);
}
