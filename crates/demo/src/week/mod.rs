//! The demo's cluster and its past week. The server's own logic finds and resolves each incident:
//! the moments around them are played, and the hours between are skipped.

mod bandwidth;
mod latency;

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use railsight_model::{Network, Period};
use railsight_server::{Policy, Rehearsal};
use railsight_sim::fleet::{
    Design, Direction, Fabric, Fault, Harm, HostIndex, Medium, Part, Rails,
};

use crate::{Error, Live, Stage};

const WEEK: Duration = Duration::from_hours(7 * 24);
const SEED: u64 = 7;
const GPU_RAILS: usize = 8;
/// The one after them.
const STORAGE_RAIL: usize = GPU_RAILS;
/// Playing the past of more hosts would take too long. The others join when the demo starts.
const MAX_VETERANS: usize = 32;
/// No scene is shorter, so that it yields figures, or longer, whatever the server finds.
const SCENE: (Duration, Duration) = (Duration::from_secs(10), Duration::from_secs(30));
const CALLS_AT_ONCE: usize = 64;

/// A server's past, and the fleet that is to go on from there.
pub struct Week {
    pub past: Rehearsal,
    pub fleet: Arc<Live>,
}

impl Week {
    pub const HOSTS: std::ops::RangeInclusive<usize> = 4..=4096;

    pub fn play(hosts: usize, until: Timestamp) -> Result<Self, Error> {
        let fabric = Fabric::new(design(hosts), SEED)?;
        let per_leaf = fabric.design().networks[0].tree.hosts_per_leaf;
        let veterans = hosts.min(MAX_VETERANS.max(2 * per_leaf));
        let (incidents, faults) = story(&fabric, veterans);
        let mut policy = Policy::default();
        policy.retention.reports = Period::from_secs(600);
        policy.flows.listen = vec![(Ipv4Addr::LOCALHOST, 0).into()];
        if veterans < hosts {
            // All the agents share this machine with the server, and may fall behind as they join.
            policy.thresholds.silent_after = Duration::from_mins(2);
        }
        let past = Rehearsal::recorded(policy, until - WEEK);
        let stage = Stage::new(fabric, past, veterans);
        let mut player = Player { stage, veterans, scene_began: Duration::ZERO, week_ends: until };

        player.play_until(|_| true)?;
        player.add_nights(|ago| ago > WEEK)?;
        for (fault, ago, lasts) in incidents {
            let (start, end) = (WEEK - ago, WEEK - ago + lasts);
            player.stage.fabric.plant(fault, start..end);
            player.skip_to(start)?;
            player.play_until(|server| !server.findings().is_empty())?;
            player.skip_to(end)?;
            player.play_until(|server| server.findings().is_empty())?;
        }
        // Hosts that join change the plan, after which faults would have to be found again.
        let onset = if veterans == hosts { WEEK - SCENE.1 } else { WEEK };
        faults.into_iter().for_each(|it| player.stage.fabric.plant(it, onset..Duration::MAX));
        player.skip_to(onset.min(WEEK - SCENE.0))?;
        while player.stage.now() < WEEK {
            player.stage.step(&mut ())?;
        }
        let (past, fleet) = player.stage.go_live(CALLS_AT_ONCE);
        Ok(Self { past, fleet })
    }
}

/// Eight rails of routed RoCE for the GPUs, whose switches are watched, and InfiniBand for storage.
fn design(hosts: usize) -> Design {
    let mut design =
        Design { has_jobs: true, has_partitions: true, ..Design::roce(hosts, GPU_RAILS) };
    let gpu = &mut design.networks[0];
    gpu.tree.hosts_per_leaf = gpu.tree.hosts_per_leaf.min(hosts / 2);
    if let Medium::Roce(ethernet) = &mut gpu.medium {
        ethernet.is_watched = true;
    }
    let tree = gpu.tree.clone();
    design.networks.push(Rails {
        network: Network::Storage,
        count: 1,
        medium: Medium::InfiniBand,
        tree,
    });
    design
}

/// A fault, how long ago it began, and how long it lasted.
type Incident = (Fault, Duration, Duration);

/// What was wrong in the week, and what is wrong now.
fn story(fabric: &Fabric, veterans: usize) -> (Vec<Incident>, Vec<Fault>) {
    let host = |place: usize| HostIndex(place % veterans);
    let nic = |place, rail| Part::Nic(fabric.nic(host(place), rail));
    let uplink = |place, rail| {
        let leaf = fabric.leaf_of(fabric.nic(host(place), rail));
        fabric.uplinks(leaf).nth(1).map_or(Part::Switch(leaf), Part::Cable)
    };
    let (hours, minutes) = (Duration::from_hours, Duration::from_mins);
    let delay = |micros| Harm::Delay(Duration::from_micros(micros));
    let corrupts = |share| Harm::Loss { share, direction: Direction::Up, is_counted: true };
    let incidents = vec![
        (Fault::new(nic(17, 3), Harm::Dead), hours(137), hours(3)),
        (Fault::new(uplink(9, 4), Harm::Cut), hours(83), minutes(50)),
        (Fault::new(nic(4, 0), delay(80)), hours(11), hours(2)),
    ];
    let faults = vec![
        Fault::new(uplink(12, 2), Harm::loss(0.04)),
        Fault::new(uplink(25, 6), Harm::SmallMtu),
        Fault::new(nic(6, 5), delay(120)),
        Fault::new(nic(21, 1), Harm::Pausing(0.02)),
        Fault::new(uplink(0, STORAGE_RAIL), corrupts(0.02)),
    ];
    (incidents, faults)
}

struct Player {
    stage: Stage,
    veterans: usize,
    scene_began: Duration,
    week_ends: Timestamp,
}

impl Player {
    fn play_until(&mut self, is_over: impl Fn(&Rehearsal) -> bool) -> Result<(), Error> {
        let (start, stage) = (self.scene_began, &mut self.stage);
        while stage.now() < start + SCENE.0
            || stage.now() < start + SCENE.1 && !is_over(&stage.server)
        {
            stage.step(&mut ())?;
        }
        Ok(())
    }

    /// Things stay as the last scene left them, and the nightly bandwidth tests run.
    fn skip_to(&mut self, time: Duration) -> Result<(), Error> {
        let Self { stage, veterans, scene_began, week_ends } = self;
        let (skipped, now) = (stage.now()..time, stage.server.now());
        let span = now..now + (time - stage.now());
        let seconds = (stage.now() - std::mem::replace(scene_began, time)).as_secs_f64();
        for host in stage.fabric.hosts().take(*veterans) {
            let node = stage.fabric.name(host);
            let scene = latency::Scene { lanes: stage.server.unstored_latency(node), seconds };
            let mut dice = stage.fabric.dice(host.0 as u64, time.as_secs());
            stage.server.put_latency(node.clone(), scene.prolong(&span, *week_ends, &mut dice));
        }
        stage.skip_to(time);
        self.add_nights(|ago| WEEK.checked_sub(ago).is_some_and(|at| skipped.contains(&at)))
    }

    fn add_nights(&mut self, is_due: impl Fn(Duration) -> bool) -> Result<(), Error> {
        let Self { stage, veterans, week_ends, .. } = self;
        for night in bandwidth::nights().filter(|night| is_due(night.ago)) {
            stage.server.add_samples(night.samples(&stage.fabric, *veterans, *week_ends))?;
        }
        Ok(())
    }
}
