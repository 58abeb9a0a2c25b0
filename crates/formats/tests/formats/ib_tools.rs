//! The readers of what InfiniBand's diagnostic tools print. The fixtures are from ibsim.

use railsight_formats::{IbFormat, Remark, db_csv, iblinkinfo, ibqueryerrors, ibstat};
use railsight_formats::{perfquery, sminfo};
use railsight_model::ib::{Counter, Counters, SmState, Snapshot, Stage};

use crate::{PREFIXES, fixture, only, prefixed, wrapped};

pub(crate) const FILES: [(&str, IbFormat); 8] = [
    ("ib/iblinkinfo.txt", IbFormat::Iblinkinfo),
    ("ib/iblinkinfo-line.txt", IbFormat::Iblinkinfo),
    ("ib/iblinkinfo-no-manager.txt", IbFormat::Iblinkinfo),
    ("ib/ibqueryerrors.txt", IbFormat::Ibqueryerrors),
    ("ib/perfquery.txt", IbFormat::Perfquery),
    ("ib/ibstat.txt", IbFormat::Ibstat),
    ("ib/sminfo.txt", IbFormat::Sminfo),
    ("ib/ibdiagnet2.db_csv", IbFormat::DbCsv),
];

/// All that a reader makes of `text`, in a form that can be compared, and its warnings.
pub(crate) fn read(format: IbFormat, text: &str) -> Result<(String, Vec<Remark>), Remark> {
    let all = |it: Snapshot| {
        let nodes: Vec<_> = it.topology.nodes().collect();
        format!("{nodes:?} {:?} {:?} {:?}", it.ports, it.sweeps, it.managers)
    };
    match format {
        IbFormat::Iblinkinfo => iblinkinfo::read(text).map(|it| (all(it.snapshot), it.warnings)),
        IbFormat::Ibqueryerrors => {
            ibqueryerrors::read(text).map(|it| (all(it.snapshot), it.warnings))
        }
        IbFormat::Perfquery => perfquery::read(text).map(|it| (all(it.snapshot), it.warnings)),
        IbFormat::DbCsv => db_csv::read(text).map(|it| (all(it.snapshot), it.warnings)),
        IbFormat::Sminfo => sminfo::read(text).map(|it| (format!("{:?}", it.answers), it.warnings)),
        _ => ibstat::read(text).map(|mut it| {
            it.adapters.iter_mut().for_each(|adapter| adapter.host = None);
            (format!("{:?}", it.adapters), it.warnings)
        }),
    }
}

fn cables(snapshot: &Snapshot) -> Vec<String> {
    let topology = &snapshot.topology;
    let cable = |(near, far)| {
        let mut ends = [near, far].map(|end| topology.port_name(end));
        ends.sort();
        format!("{} {}", ends.join(" "), topology[near].rate.unwrap())
    };
    let mut cables: Vec<_> = topology.links().map(cable).collect();
    cables.sort();
    cables
}

fn counters(snapshot: &Snapshot, name: &str) -> Counters {
    let sweep = only(snapshot.sweeps.clone());
    sweep.into_iter().find(|(port, _)| snapshot.topology.port_name(*port) == name).unwrap().1.1
}

#[test]
fn each_file_is_told_from_the_others() {
    let others = [
        ("ib/ibnetdiscover.txt", IbFormat::Ibnetdiscover),
        ("ib/ibnetdiscover-ports.txt", IbFormat::Ibnetdiscover),
        ("ib/ibsim.net", IbFormat::Ibnetdiscover),
        ("ib/dump_fts.txt", IbFormat::ForwardingTables),
        ("ib/opensm-lfts.dump", IbFormat::ForwardingTables),
        ("ib/opensm.conf", IbFormat::OpensmConf),
        ("ib/partitions.conf", IbFormat::Partitions),
    ];
    for (name, format) in FILES.into_iter().chain(others) {
        assert_eq!(IbFormat::of(&fixture(name)), Some(format), "{name}");
    }
    assert_eq!(IbFormat::of("priority 15\n"), Some(IbFormat::OpensmConf));
    assert_eq!(IbFormat::of("a=0x1 : nobody"), Some(IbFormat::Partitions));
    assert_eq!(IbFormat::of(&fixture("ib/guid2lid")), None);
    assert_eq!(IbFormat::of("Note: ALL is well\nguid is not an option here\n"), None);
}

#[test]
fn every_option_that_opensm_writes_is_known_by_name() {
    let conf = fixture("ib/opensm.conf");
    let names = conf.lines().filter_map(|line| line.split(' ').next());
    for name in names.filter(|name| name.starts_with(char::is_alphabetic)) {
        let meant = railsight_formats::opensm_conf::meant_by(name);
        assert!(meant == Some(name) || name.starts_with("qos_"), "{name}");
    }
}

#[test]
fn terminals_and_mail_change_nothing() {
    for (name, format) in FILES {
        let text = fixture(name);
        let plain = read(format, &text).unwrap();
        assert_eq!(plain.1, [], "{name}");
        let banner = "Last login: Mon\nroot@a:~# sminfo\nsminfo: iberror: failed: query\n";
        let mut forms = PREFIXES.map(|prefix| prefixed(prefix, &text)).to_vec();
        forms.push(format!("{banner}{text}[me@a ~]$ "));
        forms.push(text.replace('\n', "\r"));
        forms.push(text.replace('\n', "\nibwarn: [7] mad_rpc: failed; dport (Lid 3)\n"));
        forms.push(text.replace(' ', "\u{a0} "));
        forms.push(text.trim_end().into());
        forms.extend((format != IbFormat::DbCsv).then(|| wrapped(&text, 72)));
        for form in forms {
            assert_eq!(IbFormat::of(&form), Some(format), "{form}");
            assert_eq!(read(format, &form).as_ref(), Ok(&plain), "{form}");
        }
    }
}

#[test]
fn a_file_cut_in_half_gives_a_warning() {
    for (name, format) in FILES {
        let text = fixture(name);
        let outcome = read(format, &text[..text.len() / 2]);
        let remarks = outcome.map_or_else(|error| vec![error], |(_, warnings)| warnings);
        assert!(remarks.iter().any(|remark| remark.line.is_some()), "{name}");
    }
}

#[test]
fn a_cut_never_changes_a_counter() {
    let text = fixture("ib/ibqueryerrors.txt");
    for end in 0..text.len() {
        let Ok(reading) = ibqueryerrors::read(&text[..end]) else { continue };
        for (_, counters) in reading.snapshot.sweeps.iter().flat_map(|sweep| sweep.values()) {
            assert!(counters.get(Counter::SymbolErrors).is_none_or(|errors| errors == 65_535));
        }
    }
    let text = fixture("ib/perfquery.txt");
    let cut = perfquery::read(&text[..text.find("65535").unwrap() + 3]).unwrap();
    assert_eq!(only(cut.queries).counters.get(Counter::SymbolErrors), None);
}

#[test]
fn iblinkinfo_gives_the_same_cables_in_each_form_and_without_lids() {
    let read = |index: usize| iblinkinfo::read(&fixture(FILES[index].0)).unwrap().snapshot;
    let snapshots = [0, 1, 2].map(read);
    for snapshot in &snapshots {
        assert_eq!(cables(snapshot), cables(&snapshots[0]));
        assert_eq!((snapshot.topology.node_count(), snapshot.topology.switches().count()), (7, 3));
    }
    let cables = cables(&snapshots[0]);
    assert_eq!((cables.len(), cables[3].as_str()), (8, "host00003[1] leaf0001[2] 1xHDR"));
    assert_eq!(snapshots[0].topology.addressed().count(), 7);
    assert!(snapshots[2].ports.values().all(|port| port.stage < Some(Stage::Armed)));
}

#[test]
fn iblinkinfo_names_the_line_of_a_cable_that_is_ambiguous_or_contradicted() {
    let alike = fixture("ib/iblinkinfo-no-manager.txt").replace("leaf0001", "spine0000");
    let warnings = iblinkinfo::read(&alike).unwrap().warnings;
    assert!(warnings[0].to_string().starts_with("line 9: this cable is left out"), "{warnings:?}");
    let moved = fixture("ib/iblinkinfo.txt").replacen("3    2[", "3    1[", 1);
    let error = iblinkinfo::read(&moved).unwrap_err().to_string();
    assert!(error.starts_with("line 4: leaf0001[1] is cabled to host00002[1]"), "{error}");
}

#[test]
fn ibqueryerrors_gives_ports_with_their_cables_and_leaves_sums_out() {
    let reading = ibqueryerrors::read(&fixture("ib/ibqueryerrors.txt")).unwrap();
    assert_eq!((reading.nodes, reading.aggregates, reading.ports_checked), (2, 1, Some(17)));
    assert_eq!(counters(&reading.snapshot, "host00002[1]").get(Counter::LinkDowned), Some(7));
    assert!(counters(&reading.snapshot, "leaf0000[1]").is_saturated(Counter::SymbolErrors));
    assert_eq!(cables(&reading.snapshot)[0], "host00000[1] leaf0000[1] 4xHDR");
}

#[test]
fn perfquery_s_extended_counters_stand_in_for_the_basic_ones() {
    let text = fixture("ib/perfquery.txt").replace("34272", "4294967295");
    let reading = perfquery::read(&text).unwrap();
    assert!(reading.queries[0].counters.is_saturated(Counter::TransmitData));
    let merged = counters(&reading.snapshot, "LID 2[1]");
    assert_eq!(merged.get(Counter::TransmitData), Some(34_416));
    assert!(merged.is_saturated(Counter::SymbolErrors));
    assert!(!merged.is_saturated(Counter::TransmitData));
}

#[test]
fn ibstat_keeps_the_hosts_of_pdsh_apart() {
    let up = fixture("ib/ibstat.txt");
    let both = crate::interleaved(&up, &up.replace("Active", "Down").replace("LinkUp", "Disabled"));
    let adapters = ibstat::read(&both).unwrap().adapters;
    let stages: Vec<_> =
        adapters.iter().map(|it| (it.host.as_deref(), it.ports[0].stage)).collect();
    assert_eq!(stages, [(Some("0"), Some(Stage::Active)), (Some("1"), Some(Stage::Disabled))]);
}

#[test]
fn db_csv_gives_cables_counters_and_managers() {
    let snapshot = db_csv::read(&fixture("ib/ibdiagnet2.db_csv")).unwrap().snapshot;
    assert_eq!(
        cables(&snapshot),
        ["gpu1, rail 0[1] leaf1[1] 4xNDR", "gpu2 mlx5_0[1] leaf1[2] 4xEDR"]
    );
    let first = counters(&snapshot, "leaf1[1]");
    assert!(first.is_saturated(Counter::LinkDowned) && !first.is_saturated(Counter::SymbolErrors));
    assert_eq!(counters(&snapshot, "leaf1[2]").get(Counter::SymbolErrors), Some(12));
    assert_eq!(only(snapshot.managers.unwrap()).standing.unwrap().0, SmState::Master);
}

#[test]
fn a_link_whose_ends_disagree_has_the_slower_rate() {
    let text = fixture("ib/ibnetdiscover.txt");
    for (at, _) in text.match_indices(" 4x") {
        let narrowed = format!("{} 1x{}", &text[..at], &text[at + 3..]);
        let topology = railsight_formats::ibnetdiscover::read(&narrowed).unwrap().topology;
        let cables = cables(&Snapshot { topology, ..Snapshot::default() });
        assert_eq!(cables.iter().filter(|cable| cable.contains(" 1x")).count(), 1, "{narrowed}");
    }
}
