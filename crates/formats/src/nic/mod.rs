//! What hosts count and what their tools print, in the vocabulary of `railsight_ethernet`.

mod counters;
mod dcb;
mod devinfo;
mod dump;
mod ethtool;
mod gids;
mod lldpctl;
mod lspci;
mod mlnx_qos;
mod rdma;
mod sections;
mod sysfs;
#[cfg(test)]
mod tests;
mod vocabulary;

pub use counters::{Counters, Source, Term, is_per_queue, shares, total};
pub use dump::{Dump, DumpedPort};
pub use gids::gid_types;

use self::dump::Draft;
use self::sections::Section;
use crate::Remark;
pub use crate::port_table::UNNAMED_PORT;

/// A tool whose output is read line by line.
struct Tool {
    format: &'static str,
    /// Whether no other tool prints such a line.
    is_telltale: fn(&str) -> bool,
    read: fn(&Section, &mut Draft),
}

/// Of several tools' output in one file, the one that comes first here is read.
const TOOLS: [Tool; 9] = [
    sysfs::TOOL,
    mlnx_qos::TOOL,
    dcb::TOOL,
    gids::TOOL,
    devinfo::TOOL,
    lspci::TOOL,
    lldpctl::TOOL,
    rdma::TOOL,
    ethtool::TOOL,
];

/// None for a file in another format.
pub fn read(text: &str) -> Option<Result<Dump, Remark>> {
    if let Some(read) = lldpctl::read_json(text).or_else(|| rdma::read_json(text)) {
        return Some(read.and_then(Draft::finish));
    }
    let opening = sections::opening(text);
    let unlabelled = opening.iter().filter_map(|line| Some(line.split_once(": ")?.1));
    let lines = opening.iter().map(String::as_str).chain(unlabelled);
    let told = TOOLS.into_iter().find(|tool| lines.clone().any(tool.is_telltale));
    let tool = told.or_else(|| ethtool::is_fragment(&opening).then_some(ethtool::FRAGMENT))?;
    Some(sections::split(text, tool.is_telltale).and_then(|sections| {
        let mut draft = Draft::new(tool.format);
        sections.iter().for_each(|section| (tool.read)(section, &mut draft));
        draft.finish()
    }))
}
