//! The gate as PrologSlurmctld, whose failure requeues a batch job and kills any other.

use std::collections::BTreeSet;

use anyhow::Context;
use railsight_api::GateRequest;
use railsight_formats::hostlist;
use railsight_model::text::{count, printable};
use railsight_model::{Bandwidth, GateReport, Reason, ReasonKind};

use super::control::{MARK, ask, note, scontrol};
use super::{Fallback, GateMode, Settings};
use crate::output::{Verdict, say};

/// A word of the job's `--comment`.
const FLOOR_WORD: &str = "min-busbw=";
/// Ends our note in AdminComment, where a site's own words may follow.
const END_MARK: &str = "[/railsight]";

/// What slurmctld tells its hook.
pub(super) struct Job {
    id: String,
    /// An array's first id stands for all of its tasks, so a task goes by `123_4`.
    address: String,
    nodes: String,
    partition: String,
    comment: String,
    is_first_start: bool,
}

/// What it tells only when asked.
struct Record {
    restarts: u32,
    survives_a_requeue: bool,
    admin_comment: String,
}

/// What speaks against a job's nodes.
enum Objection {
    Fault(String),
    Unmeasured(String),
    NoAnswer(String),
}

impl Job {
    pub(super) fn from_environment() -> anyhow::Result<Self> {
        let variable = |name| std::env::var_os(name).map(|it| it.to_string_lossy().into_owned());
        let needed = |name| {
            variable(name).with_context(|| {
                format!(
                    "{name} is not set: this is a hook for slurmctld. People use `railsight gate`"
                )
            })
        };
        let id = needed("SLURM_JOB_ID")?;
        let task = variable("SLURM_ARRAY_JOB_ID").zip(variable("SLURM_ARRAY_TASK_ID"));
        Ok(Self {
            address: task.map_or_else(|| id.clone(), |(array, task)| format!("{array}_{task}")),
            id,
            nodes: needed("SLURM_JOB_NODELIST")?,
            partition: variable("SLURM_JOB_PARTITION").unwrap_or_default(),
            comment: variable("SLURM_JOB_COMMENT").unwrap_or_default(),
            is_first_start: variable("SLURM_JOB_RESTART_COUNT").is_some_and(|count| count == "0"),
        })
    }

    fn own_floor(&self) -> Result<Option<Bandwidth>, String> {
        let word = self.comment.split_whitespace().find_map(|word| word.strip_prefix(FLOOR_WORD));
        let floor = |word: &str| {
            let floor = word.parse().ok().filter(|floor: &Bandwidth| floor.is_plausible());
            // Sites trust AdminComment because users cannot write it, so the word is not quoted.
            floor
                .ok_or_else(|| format!("the comment's floor is ignored: write {FLOOR_WORD}100GB/s"))
        };
        word.map(floor).transpose()
    }

    async fn record(&self) -> anyhow::Result<Record> {
        let format = "--Format=JobID:|,RestartCnt:|,BatchFlag:|,Requeue:|,admin_comment:";
        let job = format!("--jobs={}", self.address);
        let lines = ask("squeue", &["--noheader", "--states=all", format, &job]).await?;
        let record = |line: &str| match line.splitn(5, '|').map(str::trim).collect::<Vec<_>>()[..] {
            [id, restarts, batch, requeue, comment] if id == self.id => Some(Record {
                restarts: restarts.parse().ok()?,
                survives_a_requeue: batch != "0" && requeue != "0",
                admin_comment: Some(comment).filter(|it| *it != "(null)").unwrap_or("").into(),
            }),
            _ => None,
        };
        lines.lines().find_map(record).with_context(|| format!("squeue has no job {}", self.id))
    }

    async fn tell_user(&self, record: &Record, words: &str) -> anyhow::Result<()> {
        let comment = format!("AdminComment={}", with_note(&record.admin_comment, words));
        scontrol(&["update", &format!("JobId={}", self.address), &comment]).await
    }
}

/// Replaces our last note, and keeps what the site wrote before and after it.
fn with_note(comment: &str, words: &str) -> String {
    let ours = note(&words.replace(MARK, "railsight ").replace(END_MARK, " "));
    let around = comment
        .split_once(END_MARK)
        .and_then(|(head, after)| Some((head.rsplit_once(MARK)?.0, after)));
    match around {
        Some((before, after)) => format!("{before}{ours} {END_MARK}{after}"),
        None => format!("{comment} {ours} {END_MARK}").trim_start().into(),
    }
}

pub(super) async fn run(settings: &Settings, job: &Job) -> anyhow::Result<Verdict> {
    let is_gated = settings.partitions.as_ref().is_none_or(|it| it.contains(&job.partition));
    if !is_gated || BTreeSet::from_iter(hostlist::expand(&job.nodes)?).len() < 2 {
        return Ok(Verdict::Fine);
    }
    let (floor, mut require) = (job.own_floor(), settings.require.clone());
    require.min_busbw_gb_per_s = floor.clone().ok().flatten().or(require.min_busbw_gb_per_s);
    let request = GateRequest { nodes: vec![job.nodes.clone()], require, warn: false };
    let objection = match settings.ask(async move |client| Ok(client.gate(&request).await?)).await {
        Ok(report) => Objection::in_report(&report),
        Err(error) => Some(Objection::NoAnswer(format!("{error:#}"))),
    };

    // The usual job has no note to get or to correct, and costs slurmctld no request.
    if objection.is_none() && floor.is_ok() && job.is_first_start {
        return Ok(Verdict::Fine);
    }
    let record = job.record().await?;
    let (requeue, words) = match &objection {
        Some(objection) => decide(settings, objection, &record),
        None => (false, "passed".to_owned()),
    };
    let words = floor.as_ref().err().map_or(words.clone(), |mistake| format!("{mistake}; {words}"));
    say!("{}", printable(&format!("job {} on {}: {words}", job.address, job.nodes)));
    // An error lets the job run, so none waits without a reason that its user can read.
    if objection.is_some() || floor.is_err() || record.admin_comment.contains(END_MARK) {
        job.tell_user(&record, &words).await?;
    }
    Ok(Verdict::problem_if(requeue))
}

impl Objection {
    fn in_report(report: &GateReport) -> Option<Self> {
        use ReasonKind::{BelowFloor, BelowRatio, Other, Relayed, Stale, Unlinked, Unmeasured};
        // The gate holds a stale figure to the floor too, but that says nothing about today.
        let rests_on_stale = |reason: &Reason| {
            matches!(reason.kind, BelowFloor | BelowRatio | Relayed)
                && report.reasons.iter().any(|it| it.kind == Stale && it.nodes == reason.nodes)
        };
        let reasons = || report.reasons.iter().filter(|it| !rests_on_stale(it));
        let fault = reasons().find(|it| !matches!(it.kind, Stale | Unmeasured | Unlinked | Other));
        let mut words = fault.or_else(|| reasons().next())?.text.clone();
        let others = report.reasons.len() + report.reasons_omitted - 1;
        if others > 0 {
            words += &format!(", and {}", count(others, "more reason"));
        }
        Some(if fault.is_some() { Self::Fault(words) } else { Self::Unmeasured(words) })
    }
}

/// Whether to requeue, and what to tell the user.
fn decide(settings: &Settings, objection: &Objection, record: &Record) -> (bool, String) {
    let (wish, why, caveat) = match objection {
        Objection::Fault(why) => (Fallback::Requeue, why, "warning"),
        Objection::Unmeasured(why) => (settings.unmeasured, why, "not measured"),
        Objection::NoAnswer(why) => (settings.server_down, why, "not checked"),
    };
    let (restarts, most) = (record.restarts, settings.max_requeues);
    if settings.gate == GateMode::Warn || wish == Fallback::Run {
        (false, format!("{caveat}: {why}"))
    } else if !record.survives_a_requeue {
        (false, format!("started, since it cannot be requeued: {why}"))
    } else if restarts >= most {
        (false, format!("started after {}: {why}", count(restarts as usize, "requeue")))
    } else {
        (true, format!("requeued ({} of {most}): {why}", restarts + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn requeues(section: &str, objection: fn(String) -> Objection, restarts: u32) -> bool {
        let config: Config = toml::from_str(&format!("[slurm]\n{section}")).unwrap();
        let settings = Settings::new(&crate::args::Global::default(), &config).unwrap();
        let record = Record { restarts, survives_a_requeue: true, admin_comment: String::new() };
        decide(&settings, &objection("why".into()), &record).0
    }

    #[test]
    fn what_is_unknown_requeues_only_by_its_own_setting_and_never_while_the_gate_warns() {
        let unknowns = [Objection::Unmeasured, Objection::NoAnswer];
        for (key, objection) in ["unmeasured", "server_down"].into_iter().zip(unknowns) {
            assert!(!requeues("gate = 'requeue'", objection, 0));
            assert!(!requeues(&format!("{key} = 'requeue'"), objection, 0));
            let both = format!("gate = 'requeue'\n{key} = 'requeue'");
            assert_eq!([2, 3].map(|restarts| requeues(&both, objection, restarts)), [true, false]);
        }
    }
}
