//! A cut file gives fewer rows and never other figures. No damage causes a panic.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use railsight_formats::{IbFormat, forwarding_tables, guid_list, guid2lid, ibnetdiscover};
use railsight_formats::{nccl_tests, opensm_conf, partitions, perftest};
use railsight_model::text::printable;

use crate::{fixture, ib_tools, only};

const NCCL_TESTS: [&str; 3] = [
    "nccl-tests/all_reduce_2ranks_socket.txt",
    "nccl-tests/all_reduce_2ranks_socket.json",
    "nccl-tests/alltoall_4ranks_tagged.txt",
];
const PERFTEST: [&str; 4] = [
    "perftest/rxe-write-bw.client.txt",
    "perftest/rxe-write-bw.client.out_json",
    "perftest/rxe-read-lat.client.txt",
    "perftest/rxe-read-lat.client.out_json",
];
const INFINIBAND: [&str; 8] = [
    "ib/ibnetdiscover.txt",
    "ib/ibnetdiscover-ports.txt",
    "ib/ibsim.net",
    "ib/dump_fts.txt",
    "ib/opensm-lfts.dump",
    "ib/guid2lid",
    "ib/partitions.conf",
    "ib/opensm.conf",
];

fn edited(mut text: String, edits: Vec<(Index, usize, String)>) -> String {
    for (place, length, replacement) in edits {
        let start = text.floor_char_boundary(place.index(text.len() + 1));
        text.replace_range(start..text.floor_char_boundary(start + length), &replacement);
    }
    text
}

fn cuts(text: &str) -> impl Iterator<Item = &str> {
    text.char_indices().map(|(end, _)| &text[..end])
}

#[test]
fn nccl_tests_output_cut_anywhere_gives_its_whole_rows() {
    for text in NCCL_TESTS.map(fixture) {
        let whole = only(nccl_tests::read(&text));
        for cut in cuts(&text) {
            let Some(run) = nccl_tests::read(cut).pop() else { continue };
            assert!(whole.rows.starts_with(&run.rows), "{cut}");
            assert!(run.collective.is_none() || run.collective == whole.collective, "{cut}");
            assert!(run.failure.is_some() || run == whole, "{cut}");
        }
    }
}

#[test]
fn perftest_output_cut_anywhere_gives_its_whole_rows() {
    for text in PERFTEST.map(fixture) {
        let whole = only(perftest::read(&text));
        for cut in cuts(&text) {
            let Some(run) = perftest::read(cut).pop() else { continue };
            assert!(whole.rows.starts_with(&run.rows), "{cut}");
            assert!(run.failure.is_some() || run == whole, "{cut}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_output_gives_only_points_that_can_be_stored(
        name in prop::sample::select([&NCCL_TESTS[..], &PERFTEST].concat()),
        edits in prop::collection::vec(
            (any::<Index>(), 0..40_usize, r#"[\x1b\n \[\]{}":,#*é0-9e.-]{0,6}| nan | inf |\]<std|Rank \["#),
            1..12,
        ),
    ) {
        let text = edited(fixture(name), edits);
        let collectives = nccl_tests::read(&text).into_iter().map(|run| run.points());
        for points in collectives.chain(perftest::read(&text).iter().map(perftest::Run::points)) {
            prop_assert!(points.is_sorted_by(|a, b| a.size_bytes < b.size_bytes));
            for point in points {
                prop_assert!(point.size_bytes > 0 && point.busbw_gb_per_s.is_plausible());
                prop_assert!(point.latency_us.0.is_finite());
            }
        }
    }

    #[test]
    fn damaged_infiniband_files_give_only_remarks_that_can_be_printed(
        name in prop::sample::select([INFINIBAND, ib_tools::FILES.map(|(name, _)| name)].concat()),
        edits in prop::collection::vec(
            (any::<Index>(), 0..8_usize, r#"[\x07\x1b\n \[\]()"':;,=#éx0-9f-]{0,4}|255|65535|ibwarn: \["#),
            1..6,
        ),
    ) {
        let text = edited(fixture(name), edits);
        let topology = ibnetdiscover::read(&text).map(|reading| {
            ibnetdiscover::write(std::io::sink(), &reading.topology, reading.origin).unwrap();
            reading.warnings
        });
        let outcomes = [
            topology,
            forwarding_tables::read(&text).map(|reading| reading.warnings),
            partitions::read(&text).map(|reading| reading.warnings),
            opensm_conf::read(&text).map(|reading| reading.warnings),
            Ok(guid2lid::read(&text).warnings),
            Ok(guid_list::read(&text).warnings),
        ];
        let of_tools = IbFormat::of(&text).map(|format| Ok(ib_tools::read(format, &text)?.1));
        for remark in outcomes.into_iter().chain(of_tools).flat_map(|outcome| outcome.unwrap_or_else(|e| vec![e])) {
            prop_assert_eq!(printable(&remark.cause), remark.cause.as_str());
            prop_assert!(remark.line.is_none_or(|line| (1..=text.lines().count()).contains(&line)));
        }
    }
}
