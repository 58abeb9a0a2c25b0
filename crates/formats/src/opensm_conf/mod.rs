//! OpenSM's `opensm.conf`: an option and its value on each line, as `opensm -c` writes them.
//!
//! No message quotes a key, or a line that could hold one.

mod names;
mod options;
mod qos;
mod settings;

use std::path::PathBuf;

use railsight_model::Guid;
use railsight_model::ib::SmSettings;

pub(crate) use self::names::is_recognised;
pub use self::names::meant_by;
use self::options::Options;
use crate::{Remark, number};

/// Options that are not honoured, with the values that OpenSM 3.3.23 gives them.
const DEFAULTS: &str = include_str!("defaults.txt");

#[derive(Debug)]
pub struct Reading {
    /// What the file leaves out has our default. `roots` is empty: it comes from `root_guid_file`.
    pub settings: SmSettings,
    /// `guid`: the port to run on.
    pub port: Option<Guid>,
    pub partitions_file: Option<PathBuf>,
    pub root_guid_file: Option<PathBuf>,
    /// The names in `routing_engine`, whether or not we have such engines. Outside text.
    pub engines: Vec<String>,
    /// The line that says `priority` for `sm_priority`.
    pub misnamed_priority: Option<usize>,
    /// `sm_inactive`
    pub is_inactive: bool,
    /// Whether NVIDIA's OpenSM would route adaptively.
    pub adaptive_routing: bool,
    /// Whether NVIDIA's OpenSM would enable SHARP.
    pub sharp: bool,
    /// In the file's order.
    pub ignored: Vec<Ignored>,
    pub warnings: Vec<Remark>,
}

/// An option that has no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ignored {
    pub line: usize,
    /// Letters, digits and `_`.
    pub name: String,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It has the value that OpenSM would give it anyway.
    Default,
    /// The site has chosen its value.
    Changed,
    /// OpenSM 3.3.23 does not have it. It may be NVIDIA's, or misspelt.
    Unknown,
}

/// Fails on a bad value, on protection that cannot be honoured, and if no line is an OpenSM option.
pub fn read(text: &str) -> Result<Reading, Remark> {
    let options = Options::read(text)?;
    refuse_other_keys(&options)?;
    interpret(options)
}

/// For a file that another manager runs with, and that may ask for protection which we lack.
pub fn review(text: &str) -> Result<Reading, Remark> {
    interpret(Options::read(text)?)
}

fn interpret(mut options: Options) -> Result<Reading, Remark> {
    let engines = options::items(options.peek("routing_engine").unwrap_or_default().1);
    let engines = engines.filter(|&name| name != options::UNSET).map(String::from).collect();
    let misnamed_priority = options.peek("priority").map(|(line, _)| line);
    let (adaptive_routing, sharp) =
        (adaptive_routing(&options), is_enabled(&options, "sharp_enabled"));
    let settings = settings::read(&mut options)?;
    let port = options.take("guid", "a port GUID", number::literal)?.filter(|&guid| guid != 0);
    let partitions_file = options.path("partition_config_file");
    let root_guid_file = options.path("root_guid_file");
    let is_inactive = options.switch("sm_inactive")?.unwrap_or(false);

    let any_taken = options.any_taken();
    let (ignored, mut warnings) = options.finish(standing);
    if !any_taken && !sharp && ignored.iter().all(|option| option.standing == Standing::Unknown) {
        // A file of comments asks for the defaults, but other text is another file.
        if !ignored.is_empty() || !warnings.is_empty() {
            return Err(Remark::general("there is no option of OpenSM in it"));
        }
        warnings.push(Remark::general("there is no option in it, so each has its default"));
    }
    Ok(Reading {
        settings,
        port: port.map(Guid),
        partitions_file,
        root_guid_file,
        engines,
        misnamed_priority,
        is_inactive,
        adaptive_routing,
        sharp,
        ignored,
        warnings,
    })
}

fn standing(name: &str, value: &str) -> Standing {
    let listed = DEFAULTS.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let Some(default) = listed.or_else(|| qos::unset_marker(name)) else {
        return Standing::Unknown;
    };
    let is_same_number =
        number::literal::<u64>(value).is_some_and(|n| number::literal(default) == Some(n));
    if is_same_number || value.trim_end_matches('/') == default {
        Standing::Default
    } else {
        Standing::Changed
    }
}

/// NVIDIA's options for keys. To ignore one would leave a fabric less protected than its owner thinks.
fn refuse_other_keys(options: &Options) -> Result<(), Remark> {
    let refuse = |name: &str, off: &[&str], what: &str| match options.peek(name) {
        Some((line, value)) if !off.iter().any(|off| off.eq_ignore_ascii_case(value)) => {
            Err(Remark::at(line, format!("`{name}` is on, and railsight cannot provide {what}")))
        }
        _ => Ok(()),
    };
    refuse("m_key_per_port", &["FALSE", "0"], "an M_Key for each port")?;
    refuse(
        "sa_enhanced_trust_model",
        &["FALSE", "0"],
        "those limits on queries without the SA_Key",
    )?;
    refuse("service_name2key_map_file", &[options::UNSET], "service keys")?;
    ["vs_key_enable", "cc_key_enable", "n2n_key_enable"]
        .iter()
        .try_for_each(|name| refuse(name, &["0", "1"], "keys for that class of MADs"))
}

/// NVIDIA's three-way options are 0 to leave a feature alone, 1 to disable it and 2 to enable it.
fn is_enabled(options: &Options, name: &str) -> bool {
    options.peek(name).is_some_and(|(_, value)| number::literal(value) == Some(2_u8))
}

fn adaptive_routing(options: &Options) -> bool {
    let value = |name| options.peek(name).unwrap_or_default().1;
    let is_adaptive = |engine: &str| engine.starts_with("ar_") || engine.starts_with("dfp");
    let by_engine = options::items(value("routing_engine")).any(is_adaptive);
    let by_plugin = options::items(value("event_plugin_name")).any(|plugin| plugin == "armgr");
    by_plugin || by_engine && number::literal(value("ar_mode")) != Some(0_u8)
}
