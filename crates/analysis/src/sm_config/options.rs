//! Mistakes in `opensm.conf`.

use railsight_formats::opensm_conf::{self, Standing};
use railsight_model::ib::{Key, Lmc};
use railsight_model::text::{excerpt, list};
use railsight_model::{Diagnosis, FindingKind};

use super::{Mistake, diagnoses, note, warning};

/// OpenSM's, NVIDIA's and ours, and the word that forbids falling back.
const ENGINES: &str = "minhop updn dnup file ftree lash dor torus-2QoS nue dfsssp sssp pqft chain \
    dfp dfp2 ar_updn ar_ftree ar_torus ar_dor ar_minhop kdor-hc auto no_fallback";

/// Worst first, and with the reader's warnings among them. `file` is the name to report.
pub fn lint_options(file: &str, conf: &opensm_conf::Reading) -> Vec<Diagnosis> {
    let mut mistakes = Vec::from_iter(conf.misnamed_priority.map(|line| {
        warning(
            "OpenSM ignores `priority`: the option is `sm_priority`",
            format!(
                "Line {line}. Without `sm_priority` it runs at 0, and yields to any higher one"
            ),
            "Rename the option, and check the priority with `sminfo` after a restart.",
        )
    }));
    mistakes.extend(unknown_options(conf));
    mistakes.extend(routing(conf));
    mistakes.extend(idle_settings(conf));
    let is_told = |line: Option<usize>| line.is_some() && line == conf.misnamed_priority;
    let remarks = conf.warnings.iter().filter(|remark| !is_told(remark.line));
    let remarks: Vec<_> = remarks.map(ToString::to_string).collect();
    mistakes.extend((!remarks.is_empty()).then(|| {
        let summary = "Part of the file may not count as written";
        note(summary, remarks.join("; "), "Check that this is meant.")
    }));
    diagnoses(file, FindingKind::ConfigMistake, mistakes)
}

fn unknown_options(conf: &opensm_conf::Reading) -> Vec<Mistake> {
    let (mut mistakes, mut foreign) = (Vec::new(), Vec::new());
    for option in conf.ignored.iter().filter(|option| option.standing == Standing::Unknown) {
        let (name, line) = (&option.name, option.line);
        match opensm_conf::meant_by(name) {
            Some(meant) => mistakes.push(warning(
                format!("`{name}` is not an option, and looks like `{meant}` misspelt"),
                format!("Line {line}. OpenSM logs an unknown option, and goes on without it"),
                format!("Write `{meant}`."),
            )),
            None => foreign.push(format!("`{name}` (line {line})")),
        }
    }
    mistakes.extend((!foreign.is_empty()).then(|| {
        let action = "Nothing, if they are those of NVIDIA's OpenSM or of another release.";
        note("Some options are unknown to OpenSM 3.3.23", list(&foreign), action)
    }));
    mistakes
}

fn routing(conf: &opensm_conf::Reading) -> Vec<Mistake> {
    const FALLBACK: &str = "minhop, which can make credit loops, and says so only in its log";
    let is_known = |name: &&String| ENGINES.split(' ').any(|known| known == *name);
    let unknown = conf.engines.iter().find(|name| !is_known(name));
    let mut mistakes = Vec::from_iter(unknown.map(|name| {
        warning(
            format!("There is no routing engine `{}`", excerpt(name)),
            format!("OpenSM takes the next in the list, or else {FALLBACK}"),
            "Correct `routing_engine`.",
        )
    }));
    if conf.engines.first().is_none_or(|first| first != "ftree") {
        return mistakes;
    }
    let instead = match conf.engines.get(1).filter(is_known).map(String::as_str) {
        Some("no_fallback") => "stop routing".into(),
        Some(next) => format!("fall back to {next}"),
        None => format!("fall back to {FALLBACK}"),
    };
    if conf.root_guid_file.is_none() {
        mistakes.push(warning(
            "`routing_engine ftree` has no `root_guid_file`",
            format!("One missing cable then makes OpenSM {instead}"),
            "List the top switches' GUIDs in a file, and name it in `root_guid_file`.",
        ));
    }
    if conf.settings.lmc > Lmc::ZERO {
        mistakes.push(warning(
            "OpenSM's ftree does not route with an `lmc` above 0",
            format!("`lmc {}` makes it {instead}", conf.settings.lmc.get()),
            "Set `lmc 0`, or choose updn.",
        ));
    }
    mistakes
}

/// Settings that undo one another, or switch off what a site counts on.
fn idle_settings(conf: &opensm_conf::Reading) -> impl Iterator<Item = Mistake> {
    let settings = &conf.settings;
    let changed = || conf.ignored.iter().filter(|option| option.standing == Standing::Changed);
    let is_changed = |name| changed().any(|option| option.name == name);
    let has_qos_options = changed().any(|option| option.name.starts_with("qos_"));
    [
        (settings.sweep_interval.is_none() && is_changed("sweep_on_trap")).then(|| {
            warning(
                "The manager never sweeps after its start, so it repairs nothing",
                "`sweep_interval` is 0, and `sweep_on_trap` is off",
                "Set `sweep_on_trap TRUE` and `sweep_interval 10`.",
            )
        }),
        (settings.m_key != Key::NONE && settings.m_key_protection_level == 0).then(|| {
            note(
                "Any host can read the M_Key from a port",
                "`m_key` is set, and `m_key_protection_level` is 0",
                "Raise the level, once the diagnostic tools have the key.",
            )
        }),
        (!settings.enforce_inbound && !settings.enforce_outbound).then(|| {
            let action = "Set `part_enforce both`, unless every host is trusted.";
            note("Switches do not enforce partitions", "Only adapters check the keys", action)
        }),
        (settings.qos.is_none() && has_qos_options).then(|| {
            let action = "Set `qos TRUE` if they are meant to count.";
            note("The `qos_` options have no effect", "`qos` is off", action)
        }),
        is_changed("ignore_other_sm").then(|| {
            let action = "Turn it off before a second manager starts, or both will be master.";
            note("This manager takes no notice of others", "`ignore_other_sm` is on", action)
        }),
        conf.is_inactive.then(|| {
            let action = "Turn it off if this manager is meant to stand by.";
            note(
                "This manager starts inactive, and never takes over",
                "`sm_inactive` is on",
                action,
            )
        }),
    ]
    .into_iter()
    .flatten()
}
