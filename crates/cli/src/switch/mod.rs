//! `railsight switch`: asks one Ethernet switch, with no server.

mod target;
mod view;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use railsight_ethernet::{Observatory, Scene};
use railsight_model::text;
use railsight_switches::{Switch, Vendor, Vendors};
use serde_json::json;

use self::target::ShowArgs;
use crate::args::Global;
use crate::output::{Table, Verdict, say, show};

const USUAL_INTERVAL: Duration = Duration::from_secs(5);
/// A switch that samples at its own pace may give the same sample several times.
const MAX_READINGS: usize = 8;

#[derive(clap::Subcommand)]
pub(crate) enum SwitchCommand {
    /// Ask a switch twice, and show its ports, neighbours, rates and settings
    Show(Box<ShowArgs>),
    /// List the vendor files, or print one
    Vendors {
        name: Option<String>,
        /// A folder of your own vendor files, or one such file
        #[arg(long, value_name = "DIR")]
        vendors: Option<PathBuf>,
    },
}

pub(crate) async fn run(global: &Global, command: SwitchCommand) -> anyhow::Result<Verdict> {
    match command {
        SwitchCommand::Show(args) => {
            view::print(global.json, &measure(args.switch(global)?).await?)?
        }
        SwitchCommand::Vendors { name, vendors } => {
            list_vendors(global.json, &Vendors::load(vendors.as_deref())?, name.as_deref())?;
        }
    }
    Ok(Verdict::Fine)
}

async fn measure(switch: Switch) -> anyhow::Result<Scene> {
    let (sender, mut readings) = tokio::sync::mpsc::unbounded_channel();
    let interval = railsight_model::Period(switch.interval(USUAL_INTERVAL));
    let mut tasks = tokio::task::JoinSet::new();
    tasks.spawn(switch.watch(USUAL_INTERVAL, move |it| drop(sender.send((it, Timestamp::now())))));
    let mut observatory = Observatory::new(Duration::from_secs(86_400));
    for number in 0..MAX_READINGS {
        let (report, now) = readings.recv().await.context("asking the switch broke off")?;
        observatory.record(report?, now).map_err(|refused| anyhow::anyhow!(refused.0))?;
        let ports = observatory.scene().ports;
        let mut counting = ports.iter().filter(|state| !state.port().readings.is_empty());
        if counting.all(|state| state.span >= interval.0 / 2) {
            break;
        } else if number == 0 {
            tracing::info!("it answers; asking again in {interval}, for the rates");
        }
    }
    Ok(observatory.scene())
}

fn list_vendors(json: bool, vendors: &Vendors, name: Option<&str>) -> anyhow::Result<()> {
    let protocols = |vendor: &Vendor| vendor.protocols().map(|it| it.as_str()).collect::<Vec<_>>();
    let entry = |vendor: &Vendor| {
        json!({
            "name": vendor.name(),
            "description": vendor.description(),
            "protocols": protocols(vendor),
            "file": vendor.file().map(|file| file.to_string_lossy()),
        })
    };
    let Some(name) = name else {
        let all = json!({ "vendors": vendors.iter().map(entry).collect::<Vec<_>>() });
        return Ok(show(json, &all, |_| {
            let mut table = Table::new(&["VENDOR", "PROTOCOLS", "FILE", "FOR"]);
            for it in vendors.iter() {
                let file = it.file().map_or("built in".into(), |file| file.to_string_lossy());
                table.row(&[&it.name(), &protocols(it).join(", "), &file, &it.description()]);
            }
            say!("{table}");
        })?);
    };
    let vendor = vendors.get(name).with_context(|| {
        format!(
            "there is no vendor `{}`: `railsight switch vendors` lists them",
            text::excerpt(name)
        )
    })?;
    let mut whole = entry(vendor);
    whole["text"] = vendor.text().into();
    let lines = vendor.text().lines().map(|line| line.replace('\t', " "));
    Ok(show(json, &whole, |_| lines.for_each(|line| say!("{}", text::printable(&line))))?)
}
