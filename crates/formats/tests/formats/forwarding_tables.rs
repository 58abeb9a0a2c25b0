//! The fixtures are the tables of the fat tree in `ib/ibnetdiscover.txt`.

use railsight_formats::forwarding_tables::{read, write};
use railsight_formats::ibnetdiscover;
use railsight_model::Lid;
use railsight_model::ib::Topology;

use crate::{PREFIXES, fixture, prefixed, wrapped};

const FORMS: [&str; 3] = ["ib/dump_fts.txt", "ib/dump_fts-n.txt", "ib/opensm-lfts.dump"];

fn topology() -> Topology {
    ibnetdiscover::read(&fixture("ib/ibnetdiscover.txt")).unwrap().topology
}

#[test]
fn every_form_is_written_back_as_dump_fts_prints_it() {
    // dump_fts names a switch by its directed route, and we by its LID. It describes a port once.
    let unrouted = |text: &str| -> Vec<String> {
        let from_guid = |line: &str| {
            line.split_once(" of switch ")
                .map(|(start, rest)| format!("{start}{}", &rest[rest.find(" guid").unwrap()..]))
        };
        let lines = text.lines().map(|line| match line.split_once("(path #") {
            Some(_) => line.trim_end_matches(')').split(": '").next().unwrap(),
            None => line,
        });
        lines.map(|line| from_guid(line).unwrap_or(line.into())).collect()
    };
    for name in FORMS {
        let (tables, warnings) = read(&fixture(name)).unwrap().into_tables(&topology());
        assert_eq!(warnings, [], "{name}");
        let mut written = Vec::new();
        write(&mut written, &topology(), &tables).unwrap();
        assert_eq!(unrouted(&String::from_utf8(written).unwrap()), unrouted(&fixture(FORMS[0])));
    }
}

#[test]
fn prompts_prefixes_wrapping_and_spacing_change_nothing() {
    for text in FORMS.map(fixture) {
        let expected = read(&text).unwrap().switches;
        let multicast = "Multicast mlids [0xc000-0xc3ff] of switch Lid 4\n0xc000 1\n";
        let others = [
            format!("$ dump_fts\nibwarn: [7] mad_rpc: failed\n{text}{multicast}$ "),
            text.replace(' ', "\t\u{a0}"),
            prefixed("> ", &wrapped(&text, 60)),
            text.repeat(2),
        ];
        for variant in PREFIXES.map(|prefix| prefixed(prefix, &text)).iter().chain(&others) {
            let reading = read(variant).unwrap();
            assert_eq!((&reading.switches, reading.warnings), (&expected, vec![]), "{variant}");
        }
    }
}

#[test]
fn a_file_cut_anywhere_gives_true_routes_and_a_warning() {
    let topology = topology();
    for text in FORMS.map(fixture) {
        let (whole, _) = read(&text).unwrap().into_tables(&topology);
        for cut in (0..text.trim_end().len()).step_by(3).map(|end| &text[..end]) {
            let Ok(reading) = read(cut) else { continue };
            let (tables, warnings) = reading.into_tables(&topology);
            assert!(!warnings.is_empty(), "{cut}");
            for ((id, _), lid) in
                topology.switches().flat_map(|s| (0..64).map(move |n| (s, Lid(n))))
            {
                assert!([None, whole.of(id).get(lid)].contains(&tables.of(id).get(lid)), "{cut}");
            }
        }
    }
}

#[test]
fn lost_entries_and_other_lids_are_warned_of_and_two_routes_refused() {
    let text = fixture(FORMS[0]);
    let warning = |text: &str| read(text).unwrap().into_tables(&topology()).1[0].to_string();
    assert_eq!(
        warning(&text.replacen("0x0004 003", "", 1)),
        "line 15: the table has 10 entries, not 11"
    );
    assert_eq!(
        warning(&text.replace("0x0200000000100001", "0x0200000000100009")),
        "the tables and the topology give 1 LID to different ports"
    );
    assert_eq!(
        read(&text.replacen("0x0003 004", "0x0002 004", 1)).unwrap_err().to_string(),
        "line 5: switch 0x0200000000200001 sends LID 2 to port 4, but to 3 above"
    );
}
