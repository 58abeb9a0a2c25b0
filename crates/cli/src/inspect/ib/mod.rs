//! InfiniBand's files: what the stock tools print, and what OpenSM is configured with.

mod config;
mod counters;
mod fabric;
mod ibstat;
mod sminfo;

use anyhow::Context;
use railsight_analysis::ib::{diagnose, worst_first};
use railsight_formats::{IbFormat, Remark, UNKNOWN_GUID};
use railsight_model::ib::Snapshot;
use railsight_model::{Diagnosis, FindingKind, Severity, Subject};

use super::{Contents, incomplete};
use crate::input::Input;

/// Takes the file's name and its text.
type Reader = fn(&str, &str) -> Result<Contents, Remark>;

/// `None` for a file in another format.
pub(super) fn inspect(input: &mut Input) -> anyhow::Result<Option<(&'static str, Contents)>> {
    let file = input.name.clone();
    let text = input.text()?;
    let Some(format) = IbFormat::of(text) else { return Ok(None) };
    let (format, read): (_, Reader) = match format {
        IbFormat::Ibnetdiscover => ("ibnetdiscover", fabric::ibnetdiscover),
        IbFormat::Iblinkinfo => ("iblinkinfo", fabric::iblinkinfo),
        IbFormat::DbCsv => ("ibdiagnet2.db_csv", fabric::db_csv),
        IbFormat::ForwardingTables => ("dump_fts", fabric::tables),
        IbFormat::Perfquery => ("perfquery", counters::perfquery),
        IbFormat::Ibqueryerrors => ("ibqueryerrors", counters::ibqueryerrors),
        IbFormat::Ibstat => ("ibstat", ibstat::inspect),
        IbFormat::Sminfo => ("sminfo", sminfo::inspect),
        IbFormat::OpensmConf => ("opensm.conf", config::options),
        IbFormat::Partitions => ("partitions.conf", config::partitions),
    };
    let mut contents = read(&file, text).with_context(|| format!("{file}, read as {format}"))?;
    worst_first(&mut contents.diagnoses);
    Ok(Some((format, contents)))
}

/// What is wrong with the file, and with the subnet that it shows.
fn checked(file: &str, snapshot: &Snapshot, warnings: &[Remark]) -> Vec<Diagnosis> {
    let mut found = diagnose(snapshot);
    if !warnings.is_empty() {
        // A LID that seems to be missing may be in the part that is lost. One held twice is not.
        found.retain(|it| it.kind != FindingKind::BadLid || it.severity == Severity::Critical);
    }
    for diagnosis in &mut found {
        let named = match &mut diagnosis.subject {
            Subject::Link { ends } => ends.as_mut_slice(),
            Subject::Device(device) => std::slice::from_mut(device),
            _ => continue,
        };
        named.iter_mut().for_each(|it| it.guid = it.guid.filter(|&guid| guid != UNKNOWN_GUID));
    }
    incomplete(file, warnings).into_iter().chain(found).collect()
}
