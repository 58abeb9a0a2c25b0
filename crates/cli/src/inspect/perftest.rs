use railsight_formats::perftest::{self, Measure, Run};
use railsight_model::{ByteSize, Diagnosis};

use super::Contents;
use super::checks::Place;
use super::runs::{self, heading};
use crate::input::Input;
use crate::output::{Table, or_dash};

pub(super) fn inspect(input: &mut Input) -> anyhow::Result<Option<Contents>> {
    runs::contents(input, perftest::read, paragraph, diagnoses)
}

fn diagnoses(place: &Place, run: &Run) -> Vec<Diagnosis> {
    let action = "If the file is whole, read the other end's output too. The server must start \
                  first, and both ends need the same options and ports that reach each other.";
    let failed = run.failure.as_ref().map(|why| place.failed(why, run.rows.len(), action));
    failed.into_iter().chain(place.collapse(&run.points())).collect()
}

fn paragraph((number, run): (usize, &Run)) -> String {
    let verb = run.test.verb.map_or("verb not named", |verb| verb.as_str());
    let facts = [
        Some(verb.into()),
        run.test.measure.map(|measure| measure.as_str().into()),
        run.test.bidirectional.then(|| "bidirectional".into()),
        run.device.as_ref().map(|device| format!("on {device}")),
        run.transport.map(|transport| format!("over {transport}")),
    ];
    let end = match run.completed {
        Some(true) => "completed",
        Some(false) => "failed",
        None => "runs until it is stopped",
    };
    let heading = heading(number, facts, end);
    match run.test.measure.filter(|_| !run.rows.is_empty()) {
        Some(Measure::Bandwidth) => format!("{heading}\n{}", bandwidths(run)),
        Some(Measure::Latency) => format!("{heading}\n{}", latencies(run)),
        None => heading,
    }
}

fn bandwidths(run: &Run) -> Table {
    let mut table = Table::new(&[">SIZE", ">AVERAGE"]);
    for row in &run.rows {
        table.row(&[&ByteSize(row.size_bytes), &or_dash(row.bandwidth_gb_per_s)]);
    }
    table
}

fn latencies(run: &Run) -> Table {
    let mut table = Table::new(&[">SIZE", ">AVERAGE", ">TYPICAL", ">P99"]);
    for row in &run.rows {
        let [average, typical, p99] =
            [row.latency_avg_us, row.latency_typical_us, row.latency_p99_us].map(or_dash);
        table.row(&[&ByteSize(row.size_bytes), &average, &typical, &p99]);
    }
    table
}
