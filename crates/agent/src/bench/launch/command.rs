//! The site's launch command, and the values that a job fills into it.

use railsight_model::{Collective, Job, NicName, text, vocabulary};
use serde::Deserialize;

use crate::bench::Argv;

vocabulary! {
    pub enum Placeholder {
        Collective = "collective",
        Program = "program",
        Hosts = "hosts",
        Src = "src",
        Dst = "dst",
        Ranks = "ranks",
        RanksPerNode = "ranks_per_node",
        MinBytes = "min_bytes",
        MaxBytes = "max_bytes",
        Factor = "factor",
        Iterations = "iterations",
        Nic = "nic",
        DstNic = "dst_nic",
    }
}

/// A word by itself, which becomes one `NAME=VALUE` word for each variable, as `env` takes them.
const ENVIRONMENT: &str = "{nccl_env}";

/// A command whose every `{placeholder}` is known. A shell's `${variable}` is left alone.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Argv")]
pub struct LaunchCommand(Argv);

/// One start of the command.
pub(super) struct Launch<'a> {
    pub(super) job: &'a Job,
    pub(super) collective: Collective,
    pub(super) ranks_per_node: u32,
    pub(super) environment: &'a [(String, String)],
}

impl TryFrom<Argv> for LaunchCommand {
    type Error = String;

    fn try_from(argv: Argv) -> Result<Self, String> {
        for word in argv.words().iter().filter(|&word| word != ENVIRONMENT) {
            substitute(word, |_| Ok(String::new()))?;
        }
        Ok(Self(argv))
    }
}

impl LaunchCommand {
    pub(super) fn fill(&self, launch: &Launch) -> Result<Argv, String> {
        let mut words = Vec::new();
        for word in self.0.words() {
            if word == ENVIRONMENT {
                words.extend(
                    launch.environment.iter().map(|(name, value)| format!("{name}={value}")),
                );
            } else {
                words.push(substitute(word, |placeholder| launch.value(placeholder))?);
            }
        }
        Ok(words.try_into()?)
    }
}

impl Launch<'_> {
    fn value(&self, placeholder: Placeholder) -> Result<String, String> {
        let Job { lead, follower, sizes_bytes: sizes, .. } = self.job;
        let [smallest, largest] =
            [sizes.first(), sizes.last()].map(|size| size.copied().unwrap_or(0));
        let nic = |nic: &Option<NicName>| inert(nic.as_ref().map_or("", NicName::as_str));
        Ok(match placeholder {
            Placeholder::Collective => self.collective.to_string(),
            Placeholder::Program => format!("{}_perf", self.collective),
            Placeholder::Hosts => {
                format!("{},{}", inert(lead.node.as_str())?, inert(follower.node.as_str())?)
            }
            Placeholder::Src => inert(lead.node.as_str())?,
            Placeholder::Dst => inert(follower.node.as_str())?,
            Placeholder::Ranks => (2 * self.ranks_per_node).to_string(),
            Placeholder::RanksPerNode => self.ranks_per_node.to_string(),
            Placeholder::MinBytes => smallest.to_string(),
            Placeholder::MaxBytes => largest.to_string(),
            Placeholder::Factor => factor(sizes).to_string(),
            Placeholder::Iterations => Job::timed_operations(largest).to_string(),
            Placeholder::Nic => nic(&lead.nic)?,
            Placeholder::DstNic => nic(&follower.nic)?,
        })
    }
}

/// A name from the server must be no option, and mean nothing to the shell that ssh hands it to.
fn inert(name: &str) -> Result<String, String> {
    if name.starts_with('-') || !name.is_empty() && text::shell_word(name) != name {
        return Err(format!(
            "the name `{}` is not safe to give to the launch command",
            text::excerpt(name)
        ));
    }
    Ok(name.into())
}

/// nccl-tests multiplies the size by this at each step. The largest that meets every size, else 2.
fn factor(sizes: &[u64]) -> u64 {
    let steps = || sizes.iter().zip(sizes.iter().skip(1));
    let meets_all = |&factor: &u64| {
        steps().all(|(&from, &to)| {
            std::iter::successors(Some(from), |size| size.checked_mul(factor))
                .take(64)
                .any(|size| size == to)
        })
    };
    (1..32).rev().map(|power| 1 << power).find(meets_all).filter(|_| sizes.len() > 1).unwrap_or(2)
}

fn substitute(
    word: &str,
    value: impl Fn(Placeholder) -> Result<String, String>,
) -> Result<String, String> {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let (mut filled, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('{') {
        filled += before;
        rest =
            match after.split_once('}').filter(|(name, _)| is_name(name) && !before.ends_with('$'))
            {
                Some((name, after)) => {
                    filled += &value(name.parse().map_err(|_| unknown(name))?)?;
                    after
                }
                None => {
                    filled.push('{');
                    after
                }
            };
    }
    Ok(filled + rest)
}

fn unknown(name: &str) -> String {
    let known: Vec<_> = Placeholder::ALL.iter().map(|known| format!("{{{known}}}")).collect();
    format!(
        "the launch command has the unknown placeholder {{{}}}. Use {}, or {ENVIRONMENT} as a word by itself",
        text::excerpt(name),
        known.join(", ")
    )
}

#[cfg(test)]
mod tests {
    use railsight_model::NodeName;

    use super::*;
    use crate::bench::check::tests::launched_job;

    fn filled(command: &str, job: &Job) -> Result<String, String> {
        let argv = Argv::try_from(Vec::from_iter(command.split(' ').map(String::from)))?;
        let environment =
            &[("NCCL_DEBUG".into(), "INFO".into()), ("NCCL_ALGO".into(), "Ring".into())];
        let launch =
            Launch { job, collective: Collective::AllToAll, ranks_per_node: 8, environment };
        Ok(LaunchCommand::try_from(argv)?.fill(&launch)?.words().join("|"))
    }

    #[test]
    fn placeholders_are_filled_and_other_braces_are_left() {
        let filled = |command| filled(command, &launched_job());
        assert_eq!(
            filled("mpirun {ranks} {src}:{ranks_per_node},{dst} {nccl_env} /opt/{program} ${HOME}{} {nic}").unwrap(),
            "mpirun|16|a:8,b|NCCL_DEBUG=INFO|NCCL_ALGO=Ring|/opt/alltoall_perf|${HOME}{}|"
        );
        assert_eq!(
            filled("x {hosts} {min_bytes} {max_bytes} {factor} {iterations}").unwrap(),
            "x|a,b|8|536870912|4|5"
        );
        assert!(filled("x {host}").unwrap_err().contains("unknown placeholder {host}"));
    }

    #[test]
    fn a_name_that_could_be_an_option_or_a_command_is_refused() {
        let mut job = launched_job();
        job.follower.node = NodeName::lossy("-x");
        job.follower.nic = Some(NicName::lossy("a;b"));
        for command in ["ssh {dst}", "srun {hosts}", "x {dst_nic}"] {
            assert!(filled(command, &job).unwrap_err().contains("not safe"), "{command}");
        }
    }

    #[test]
    fn the_factor_meets_every_size_where_one_can() {
        let sweeps: [&[u64]; 4] = [&[8, 64, 4096], &[8, 32, 64], &[1000, 3000], &[8]];
        assert_eq!(sweeps.map(factor), [8, 2, 2, 2]);
    }
}
