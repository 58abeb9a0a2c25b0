use railsight_formats::perftest::{Measure, Test, Verb, read};

use crate::{PREFIXES, assert_near, fixture, interleaved, only, prefixed};

const RULE: &str = "------------------------------------------------------------";
const HEADER: &str = "#bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]";

fn log(title: &str, header: &str, rows: &str) -> String {
    format!("{RULE}\n   {title}\n{RULE}\n {header}\n {rows}\n{RULE}\n")
}

fn recorded() -> String {
    fixture("perftest/rxe-write-bw.client.txt")
}

#[test]
fn megabytes_are_mebibytes() {
    let run = only(read(&recorded()));
    assert_eq!((run.test.verb, run.completed), (Some(Verb::Write), Some(true)));
    assert_eq!((run.device.as_deref(), run.transport), (Some("rxe_n1r0"), Some("roce")));
    let point = only(run.points());
    assert_near(point.busbw_gb_per_s.0, 0.008_462_008);
    // The message rate that perftest printed is 129 a second.
    assert_eq!((1e6 / point.latency_us.0).round(), 129.0);
}

#[test]
fn the_json_file_agrees_with_the_text() {
    for test in ["rxe-write-bw", "rxe-read-lat"] {
        let [text, json] =
            ["txt", "out_json"].map(|end| fixture(&format!("perftest/{test}.client.{end}")));
        assert_eq!(only(read(&json)), only(read(&text)));
    }
}

#[test]
fn the_json_file_s_unit_is_told_by_its_message_rate() {
    let json = fixture("perftest/rxe-write-bw.client.out_json").replace("8.07", "97.28");
    let gigabits = only(read(&json.replace("0.000129", "0.185548")));
    assert_near(only(gigabits.points()).busbw_gb_per_s.0, 12.16);
    let unknown = only(read(&json.replace("0.000129", "0.000000")));
    assert!(unknown.rows.is_empty() && unknown.failure.unwrap().contains("unit"));
}

#[test]
fn prefixes_change_nothing() {
    for prefix in PREFIXES {
        assert_eq!(read(&prefixed(prefix, &recorded())), read(&recorded()), "{prefix}");
    }
}

#[test]
fn text_from_a_web_page_reads_the_same() {
    assert_eq!(read(&recorded().replace(' ', "\u{a0}")), read(&recorded()));
}

#[test]
fn labelled_ends_that_print_at_once_are_told_apart() {
    let server = fixture("perftest/rxe-write-bw.server.txt");
    assert_eq!(
        read(&interleaved(&recorded(), &server)),
        [only(read(&recorded())), only(read(&server))]
    );
}

#[test]
fn columns_are_found_by_their_headings() {
    for (header, row) in [
        (HEADER, "64 1000 90.00 80.00 1.000000"),
        (
            "#bytes #sl #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]",
            "64 3 1000 90.00 80.00 1.000000",
        ),
        (
            &format!("{HEADER} BW Port1[Gb/sec] MsgRate Port1[Mpps] CPU_Util[%]"),
            "64 1000 90.00 80.00 1.0 40.00 0.5 3.12",
        ),
    ] {
        let row = only(only(read(&log("Send BW Test", header, row))).rows);
        assert_eq!((row.size_bytes, row.bandwidth_gb_per_s.unwrap().0), (64, 10.0), "{header}");
    }
    for (header, row, average, typical) in [
        ("#bytes #iterations t_avg[usec] tps average", "2 900 1.50 333333.33", Some(1.5), None),
        (
            "#bytes #iterations t_min[usec] t_max[usec] t_typical[usec]",
            "2 900 1.00 9.00 1.25",
            None,
            Some(1.25),
        ),
    ] {
        let row = only(only(read(&log("Send Latency Test", header, row))).rows);
        assert_eq!(
            [row.latency_avg_us, row.latency_typical_us].map(|time| time.map(|time| time.0)),
            [average, typical]
        );
    }
}

#[test]
fn titles_tell_the_test() {
    for (title, verb, bidirectional) in [
        ("RDMA_Write Bidirectional BW Test", Verb::Write, true),
        ("RDMA_Write_imm BW Test", Verb::Write, false),
        ("RDMA_Read Post List BW Test", Verb::Read, false),
        ("Atomic FETCH_AND_ADD BW Test", Verb::Atomic, false),
    ] {
        let run = only(read(&log(title, HEADER, "8 1000 9.00 8.00 1.000000")));
        assert_eq!(
            run.test,
            Test { verb: Some(verb), measure: Some(Measure::Bandwidth), bidirectional }
        );
    }
}

#[test]
fn the_next_banner_does_not_close_a_table_that_was_cut_off() {
    let whole = log("Send BW Test", HEADER, "8 1000 9.00 8.00 1.000000");
    let cut = whole.strip_suffix(&format!("{RULE}\n")).unwrap();
    for between in ["", "$ ib_send_bw gpu2\n"] {
        let ends: Vec<_> = read(&[cut, between, &whole, between, &whole].concat())
            .iter()
            .map(|run| run.completed)
            .collect();
        assert_eq!(ends, [Some(false), Some(true), Some(true)]);
    }
}

#[test]
fn an_endless_run_has_not_failed_and_gives_its_median() {
    let rows =
        ["80.00", "8.00", "88.00"].map(|rate| format!("64 9 0.00 {rate} 1.000000\n")).concat();
    let run = only(read(&format!("Send BW Test\n{HEADER}\n{rows}")));
    assert_eq!((run.completed, &run.failure), (None, &None));
    assert_eq!(only(run.points()).busbw_gb_per_s.0, 10.0);
}

#[test]
fn an_error_fails_the_run_that_it_belongs_to() {
    let absent = fixture("perftest/rxe-write-lat-server-absent.client.txt");
    let midway =
        log("Send BW Test", HEADER, "8 1000 9.00 8.00 1.000000\n Completion with error at client");
    let runs = read(&[recorded(), absent, midway].concat());
    let ends: Vec<_> = runs.iter().map(|run| (run.rows.len(), run.failure.as_deref())).collect();
    assert_eq!(
        ends,
        [
            (1, None),
            (0, Some("Couldn't connect to 10.77.0.2:18999")),
            (1, Some("Completion with error at client"))
        ]
    );
}

#[test]
fn the_target_of_timed_reads_completes_without_a_table() {
    let run = only(read(&fixture("perftest/rxe-read-lat.server.txt")));
    assert_eq!((run.completed, run.rows.len()), (Some(true), 0));
}
