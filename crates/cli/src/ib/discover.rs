//! `railsight ib discover`: the topology, in the format of `ibnetdiscover`.

use std::io::{self, ErrorKind};

use anyhow::Context;
use railsight_formats::ibnetdiscover;
use serde_json::json;

use super::list;
use super::source::{Source, Wants};
use crate::args::Global;
use crate::output::{Verdict, say};

pub(super) fn run(global: &Global, source: &Source) -> anyhow::Result<Verdict> {
    let snapshot = source.load_and_warn(Wants::default())?;
    if global.json {
        let all = json!({
            "switches": list::all_switches(&snapshot),
            "hosts": list::all_hosts(&snapshot),
            "links": list::all_links(&snapshot),
        });
        say!("{all:#}");
    } else {
        match ibnetdiscover::write(io::stdout().lock(), &snapshot.topology, snapshot.origin) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {}
            written => written.context("cannot write the topology")?,
        }
    }
    Ok(Verdict::problem_if(!snapshot.dead_ends.is_empty()))
}
