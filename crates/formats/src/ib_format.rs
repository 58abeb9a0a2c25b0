//! Tells InfiniBand's files apart by their content, whether or not they can then be read.

use crate::{db_csv, iblinkinfo, ibnetdiscover, ibqueryerrors, ibstat, number, opensm_conf};
use crate::{perfquery, sminfo, transcript};

/// Of several tools' output in one paste, the one that comes first here is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IbFormat {
    DbCsv,
    /// With `--report-port` it holds lines of iblinkinfo's.
    Ibqueryerrors,
    Ibnetdiscover,
    Iblinkinfo,
    ForwardingTables,
    Perfquery,
    Ibstat,
    Sminfo,
    Partitions,
    OpensmConf,
}

impl IbFormat {
    pub fn of(text: &str) -> Option<Self> {
        // Tables have millions of lines, and every format shows itself early.
        const LINES_SEARCHED: usize = 20_000;
        let lines = || transcript::lines(text).take(LINES_SEARCHED);
        let told = lines().filter_map(|line| Self::told_by(&line.text)).min();
        told.or_else(|| opensm_conf::is_recognised(text).then_some(Self::OpensmConf))
            .or_else(|| lines().any(|line| sminfo::is_failure(&line.text)).then_some(Self::Sminfo))
    }

    fn told_by(line: &str) -> Option<Self> {
        let line = transcript::single_spaced(transcript::unquoted(line));
        let line = line.replace(['‘', '’'], "'").replace(['“', '”'], "\"");
        let is_comment = line.starts_with('#');
        Some(match line.as_str() {
            line if ibqueryerrors::is_telltale(line) => Self::Ibqueryerrors,
            line if ibnetdiscover::is_telltale(line) => Self::Ibnetdiscover,
            line if perfquery::is_telltale(line) => Self::Perfquery,
            _ if is_comment => return None,
            line if db_csv::is_telltale(line) => Self::DbCsv,
            line if iblinkinfo::is_telltale(line) => Self::Iblinkinfo,
            line if line.contains("Unicast lids") || line.contains("valid lids dumped") => {
                Self::ForwardingTables
            }
            line if ibstat::is_telltale(line) => Self::Ibstat,
            line if sminfo::is_telltale(line) => Self::Sminfo,
            line if is_partition_rule(line) => Self::Partitions,
            _ => return None,
        })
    }
}

/// `Name=0x1, ipoib :`, or `Name : ALL`.
fn is_partition_rule(line: &str) -> bool {
    let content = line.split('#').next().unwrap_or_default();
    let Some((definition, members)) = content.split_once(':') else { return false };
    let named = definition.split(',').next().unwrap_or_default();
    let (name, key) = named.split_once('=').unwrap_or((named, ""));
    let is_closed = members.ends_with(';');
    let has_key = number::hex_digits(key.trim()).is_some_and(|digits| !digits.contains(' '));
    let mut words = members.split([',', '=', ';', ' ']);
    let has_member = words.any(|word| {
        ["ALL", "ALL_CAS", "ALL_SWITCHES", "ALL_ROUTERS", "SELF"].contains(&word)
            || is_closed && word.starts_with("0x")
    });
    let is_plain = !name.trim().contains([' ', '"', '(', '{']);
    is_plain && (has_key || has_member && (is_closed || content.contains('=')))
}
