//! `railsight sm`: the InfiniBand subnet manager.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::bail;
use clap::Args;
use railsight_api::{Client, DEFAULT_SERVER_PORT};
use railsight_model::ib::{Engine, Lmc, Priority};
use railsight_model::{Guid, ParseError, Period, text};
use railsight_server::Role;
use railsight_sm::{Choices, Ending, Intent, LidFiles, Mode, Settings, Wish};
use serde::Serialize;

use crate::args::{Global, Listen};
use crate::output::{self, Verdict, say};
use crate::{connect, daemon, home, settings};

#[derive(Args)]
#[command(
    after_help = "SIGHUP reloads the partitions file and checks the whole subnet. Exit status of --once: 0 the subnet is up, \
                        1 it has problems or another master, 2 could not run or refused a takeover."
)]
pub(crate) struct SmArgs {
    /// Bring the subnet up, and exit
    #[arg(long)]
    once: bool,
    /// Print what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Take over even if that changes P_Keys, the subnet prefix or QoS, or loses adaptive routing or SHARP
    #[arg(long)]
    force: bool,
    /// Stand for election against other managers [default: leave another master in charge]
    #[arg(long, value_name = "0-15")]
    priority: Option<Priority>,
    /// auto, ftree, updn or minhop [default: auto]
    #[arg(long, value_name = "ENGINE")]
    routing_engine: Option<Engine>,
    /// Replace the valid routes of a running subnet by the engine's own
    #[arg(long)]
    reroute: bool,
    /// An opensm.conf; flags win over it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A partitions.conf [default: the one that --config names, else all ports reach each other]
    #[arg(long, value_name = "FILE")]
    partitions: Option<PathBuf>,
    /// The folder in which LIDs are kept [default: ~/.local/share/railsight]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The LIDs to start from, if the data folder has none [default: OpenSM's own guid2lid]
    #[arg(long, value_name = "FILE")]
    guid2lid: Option<PathBuf>,
    /// Give each adapter port 2^N LIDs, each with its own routes [default: 0]
    #[arg(long, value_name = "0-7", value_parser = lmc)]
    lmc: Option<Lmc>,
    /// How long a link must stay up after its return before it is used [default: 5s]
    #[arg(long, value_name = "DURATION")]
    hold_down: Option<Period>,
    /// The port to run on [default: the first InfiniBand port whose link is up]
    #[arg(long, value_name = "NAME[:PORT]")]
    device: Option<Wish>,
    /// Serve /metrics and /healthz here; the port is 5029 unless given
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,
}

fn lmc(text: &str) -> Result<Lmc, ParseError> {
    text.parse().ok().and_then(Lmc::new).ok_or_else(|| ParseError::new(text, "an LMC from 0 to 7"))
}

pub(crate) async fn run(global: &Global, args: Box<SmArgs>) -> anyhow::Result<Verdict> {
    let stop = daemon::stop_on_signal()?;
    let mode = match (args.dry_run, args.once) {
        (true, _) => Mode::DryRun,
        (false, true) => Mode::Once,
        (false, false) => Mode::Watch,
    };
    let data = match args.data {
        None if args.dry_run => home::existing_folder(),
        given => Some(given.map_or_else(home::folder, Ok)?),
    };
    let opensm_cache = std::env::var_os("OSM_CACHE_DIR").filter(|folder| !folder.is_empty());
    let opensm_cache = opensm_cache.map_or_else(|| "/var/cache/opensm".into(), PathBuf::from);
    let settings = Settings {
        choices: Choices {
            mode,
            force: args.force,
            reroute: args.reroute,
            config: args.config,
            partitions: args.partitions,
            port: args.device,
            priority: args.priority,
            engine: args.routing_engine,
            lmc: args.lmc,
            hold_down: args.hold_down.map(|period| period.0),
        },
        lid_files: LidFiles { data, given: args.guid2lid, opensm_cache },
        node: settings::host_name(),
        listen: args.listen.map(|listen| listen.or_port(railsight_sm::DEFAULT_PORT)),
        server: server(global)?,
    };
    match railsight_sm::run(settings, stop).await? {
        Ending::Stopped if mode == Mode::Watch => Ok(Verdict::Fine),
        Ending::Stopped => bail!("stopped before it had finished"),
        Ending::Up { problems } => Ok(Verdict::problem_if(problems > 0)),
        Ending::LeftToAnother(why) => {
            tracing::warn!("{why}");
            Ok(Verdict::Problem)
        }
        Ending::DryRun { intents, objections } => {
            show(global.json, &intents, &objections)?;
            Ok(Verdict::problem_if(!objections.is_empty()))
        }
    }
}

/// The one that the user names, or else one that is known to run on this machine.
fn server(global: &Global) -> anyhow::Result<Option<Client>> {
    let usual = (Ipv4Addr::LOCALHOST, DEFAULT_SERVER_PORT).into();
    let exists = global.server.is_some() || home::data_folder_of(usual).is_some();
    exists.then(|| connect::client(global, Role::Agent)).transpose()
}

/// A large subnet has tens of thousands of changes, so each is a line and no table is built.
fn show(as_json: bool, intents: &[Intent], objections: &[String]) -> serde_json::Result<()> {
    #[derive(Serialize)]
    struct Change<'a> {
        node: &'a str,
        guid: Guid,
        port: Option<u8>,
        change: &'a str,
    }
    #[derive(Serialize)]
    struct DryRun<'a> {
        changes: Vec<Change<'a>>,
        objections: &'a [String],
    }
    let changes = intents.iter().map(|Intent { node, guid, port, change }| Change {
        node,
        guid: *guid,
        port: port.map(|number| number.0),
        change,
    });
    output::show(as_json, &DryRun { changes: changes.collect(), objections }, |run| {
        for Change { node, guid, port, change } in &run.changes {
            let port = port.map(|number| format!("[{number}]")).unwrap_or_default();
            say!("0x{guid} {node}{port}: {change}");
        }
        say!("{} would be made. Nothing was written.", text::count(intents.len(), "change"));
        for objection in objections {
            say!("A real run would stop short: {}", text::printable(objection));
        }
    })
}
