//! `railsight doctor`: the audit of this host, or the server's of the whole fleet.

mod access;
mod examination;
mod links;
mod print;

use std::path::PathBuf;

use railsight_lossless::audit::Check;
use railsight_model::{Diagnosis, Finding, NicFilter, NodeName, Period, text};
use railsight_server::Role;
use serde::Serialize;

use self::examination::{Examination, Port};
use crate::args::Global;
use crate::connect::client;
use crate::findings::findings;
use crate::output::{Verdict, count_switches, say, show};

#[derive(clap::Args)]
pub(crate) struct DoctorArgs {
    /// Ask the server about all its hosts and switches [default: look at this machine]
    #[arg(long, conflicts_with_all = ["sysfs", "interval", "nics"])]
    fleet: bool,
    /// Read this folder in place of /sys, and nothing else
    #[arg(long, value_name = "DIR")]
    sysfs: Option<PathBuf>,
    /// The time between the two readings of the counters [default: 1s; one reading with --sysfs]
    #[arg(long, value_name = "DURATION")]
    interval: Option<Period>,
    /// Only these NICs: 'interface=ens*,!ens9' or 'cidr=10.1.0.0/16' [default: every RDMA port]
    #[arg(long, value_name = "FILTER")]
    nics: Option<NicFilter>,
}

#[derive(Serialize)]
struct Report {
    findings: Vec<Finding>,
    checks: Vec<Check>,
    #[serde(flatten)]
    scope: Scope,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Scope {
    Host { node: NodeName, ports: Vec<Port> },
    Fleet { hosts: usize, switches: usize },
}

pub(crate) async fn run(global: &Global, args: DoctorArgs) -> anyhow::Result<Verdict> {
    let (diagnoses, checks, scope) = if args.fleet {
        let audit = client(global, Role::Reader)?.audit().await?;
        (
            audit.findings,
            audit.checks,
            Scope::Fleet { hosts: audit.hosts, switches: audit.switches },
        )
    } else {
        let Examination { node, ports, audit } = Examination::of_this_host(args).await?;
        (audit.findings, audit.checks, Scope::Host { node, ports })
    };
    let report = Report { findings: findings(diagnoses), checks, scope };
    show(global.json, &report, for_people)?;
    Ok(Verdict::problem_if(report.findings.iter().any(Finding::is_alarm)))
}

/// What is wrong with this host.
pub(crate) async fn diagnose(
    sysfs: Option<PathBuf>,
    interval: Option<Period>,
    nics: Option<NicFilter>,
) -> anyhow::Result<Vec<Diagnosis>> {
    let args = DoctorArgs { fleet: false, sysfs, interval, nics };
    Ok(Examination::of_this_host(args).await?.audit.findings)
}

fn for_people(Report { findings, checks, scope }: &Report) {
    match scope {
        Scope::Host { ports, .. } if ports.is_empty() => say!("No RDMA devices found."),
        Scope::Host { node, ports } => {
            say!("{node} has {}.\n", text::count(ports.len(), "RDMA port"));
            print::ports(ports);
            print::checks(checks);
        }
        Scope::Fleet { hosts: 0, switches: 0 } => {
            return say!("No host or switch has reported its ports, so nothing was checked.");
        }
        Scope::Fleet { hosts, switches } => {
            let (hosts, switches) = (text::count(*hosts, "host"), count_switches(*switches));
            say!("The server has the ports of {hosts} and {switches}.");
            print::checks(checks);
        }
    }
    print::findings(findings);
}
