//! `railsight subnet`: the InfiniBand subnets that the server watches.

mod settings;

use clap::Subcommand;
use railsight_api::{LinkEnd, ManagerStatus, SubnetDetail, SubnetStatus};
use railsight_model::ib::{SmState, SubnetId};
use railsight_model::text;
use railsight_server::Role;

pub(crate) use self::settings::{m_key, policy};
use crate::args::Global;
use crate::connect::client;
use crate::output::{Table, Verdict, local_time, or_dash, say, show};

#[derive(Subcommand)]
pub(crate) enum SubnetCommand {
    /// List the subnets, and who sweeps each
    List,
    /// Show a subnet's managers, its missing cables and those with errors
    Show {
        /// Such as S1
        id: SubnetId,
        /// List the cables without errors too
        #[arg(long)]
        all: bool,
    },
    /// Accept that the missing switches and cables are gone, which resolves their findings
    Accept {
        /// Such as S1
        id: SubnetId,
    },
    /// Forget a subnet that no longer exists
    Forget {
        /// Such as S1
        id: SubnetId,
    },
}

pub(crate) async fn run(global: &Global, command: SubnetCommand) -> anyhow::Result<Verdict> {
    match command {
        SubnetCommand::List => {
            let list = client(global, Role::Reader)?.subnets().await?;
            show(global.json, &list, |list| match &list.subnets[..] {
                [] => say!(
                    "No subnet has been swept. It takes an agent, run as root, with an InfiniBand port."
                ),
                subnets => say!("{}", table(subnets)),
            })?;
        }
        SubnetCommand::Show { id, all } => {
            let detail = client(global, Role::Reader)?.subnet(id).await?;
            show(global.json, &detail, |detail| print(detail, all))?;
        }
        SubnetCommand::Accept { id } => {
            let status = client(global, Role::Admin)?.accept_subnet(id).await?;
            show(global.json, &status, |_| say!("Nothing is missing from {id} any more."))?;
        }
        SubnetCommand::Forget { id } => {
            let rest = client(global, Role::Admin)?.forget_subnet(id).await?;
            show(global.json, &rest, |_| say!("{id} is forgotten."))?;
        }
    }
    Ok(Verdict::Fine)
}

pub(crate) fn table(subnets: &[SubnetStatus]) -> Table {
    let mut table = Table::new(&[
        "SUBNET",
        ">SWITCHES",
        ">ADAPTERS",
        ">CABLES",
        ">MISSING",
        "MASTER",
        "SWEPT BY",
        "AT",
    ]);
    for subnet in subnets {
        let masters = subnet.managers.iter().filter(|m| m.state == Some(SmState::Master));
        let masters = Some(text::list(masters.map(|m| &m.name))).filter(|names| !names.is_empty());
        let overdue = if subnet.stale { " (overdue)" } else { "" };
        table.row(&[
            &subnet.id,
            &subnet.switches,
            &subnet.adapters,
            &subnet.links,
            &subnet.missing_links,
            &masters.unwrap_or("none".into()),
            &format!("{} {}", subnet.sweeper, subnet.sweeper_port),
            &format!("{}{overdue}", local_time(subnet.swept_at)),
        ]);
    }
    table
}

fn print(SubnetDetail { status, links, missing }: &SubnetDetail, all: bool) {
    say!("{}", table(std::slice::from_ref(status)));
    if !status.managers.is_empty() {
        let mut table = Table::new(&["MANAGER", "STATE", ">PRIORITY"]);
        for ManagerStatus { name, state, priority, .. } in &status.managers {
            table.row(&[name, &state.map_or("silent", SmState::as_str), &or_dash(*priority)]);
        }
        say!("\n{table}");
    }
    if !missing.is_empty() {
        let mut table = Table::new(&["MISSING CABLE", "SINCE"]);
        for link in missing {
            table.row(&[&text::between(&link.ends), &local_time(link.since)]);
        }
        say!("\n{table}");
    }
    let (mut table, mut listed) = (Table::new(&["CABLE", "RATE", "AGENT", "ERROR TOTALS"]), 0);
    for link in links {
        let errors: Vec<_> = link.ends.iter().filter_map(errors).collect();
        if all || !errors.is_empty() {
            let hosts = text::list(link.ends.iter().filter_map(|end| end.host.as_ref()));
            let name = text::between(link.ends.iter().map(|end| &end.port));
            table.row(&[&name, &or_dash(link.rate.as_ref()), &hosts, &errors.join("; ")]);
            listed += 1;
        }
    }
    if listed > 0 {
        say!("\n{table}");
    }
    if listed < links.len() {
        say!("\n{} without errors; --all lists them.", text::count(links.len() - listed, "cable"));
    }
}

fn errors(end: &LinkEnd) -> Option<String> {
    let totals = match &end.errors {
        None => "not read".into(),
        Some(errors) if errors.is_empty() => return None,
        Some(errors) => text::list(errors.iter().map(|(name, total)| format!("{name} {total}"))),
    };
    Some(format!("{}: {totals}", end.port))
}
