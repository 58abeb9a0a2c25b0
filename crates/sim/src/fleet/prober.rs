//! One agent's probers: rounds on every assigned path, counted as the real ones count them.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use railsight_model::Transport;
use railsight_model::{Failure, FlowLabel, Histogram, Operation, Path, PathId, PathKind};
use railsight_model::{PathResult, ProbeSettings, Sounding, SoundingOrder, Timing, Trace};

use super::passage::Passage;
use super::routes::Route;
use super::traces::Schedule;
use super::{Fabric, Harm, NicIndex, Noise, Part};
use crate::dice::Dice;

const ROUNDS_PER_LARGE_PROBE: u64 = 4;
/// A cross-rail path that has not answered in this many rounds is tried only every `ISOLATED_RETRY`.
const ROUNDS_UNTIL_ISOLATED: u64 = 3;
const ISOLATED_RETRY: Duration = Duration::from_secs(30);
/// What an agent's budget of packets allows.
const TRACES_PER_NIC_PER_S: f64 = 7.0;
const MAX_SOUNDINGS: usize = 8;
/// After a longer gap, only the last of the rounds are made. That is how history is played quickly.
const MAX_ROUNDS: u32 = 60;

/// Quantiles of the exponential distribution with mean 1.
static WAITS: LazyLock<[f64; 256]> =
    LazyLock::new(|| std::array::from_fn(|place| -((place as f64 + 0.5) / 256.0).ln()));

pub struct Prober {
    settings: ProbeSettings,
    /// By id.
    paths: Vec<Probed>,
    traced_at: Duration,
    dice: Dice,
}

pub(super) struct Probed {
    pub id: PathId,
    pub ends: [NicIndex; 2],
    pub label: FlowLabel,
    transport: Transport,
    crosses_rails: bool,
    /// Out and back.
    routes: Option<[Route; 2]>,
    next_round: Duration,
    rounds: u64,
    has_answered: bool,
    is_losing: bool,
    lost_large: bool,
    schedule: Schedule,
}

impl Prober {
    pub fn new(seed: u64) -> Self {
        let (settings, paths, traced_at) = Default::default();
        Self { settings, paths, traced_at, dice: Dice::new(seed) }
    }

    /// A path that stays goes on as it was. One between NICs that the fabric lacks is left out.
    pub fn assign<'a>(
        &mut self,
        fabric: &Fabric,
        paths: impl IntoIterator<Item = &'a Path>,
        settings: &ProbeSettings,
        now: Duration,
    ) {
        let mut old: HashMap<_, _> = self.paths.drain(..).map(|path| (path.id, path)).collect();
        self.settings = settings.clone();
        if old.is_empty() {
            self.traced_at = now;
        }
        for path in paths {
            let begin = || Probed::new(fabric, path, now, &mut self.dice);
            self.paths.extend(old.remove(&path.id).or_else(begin));
        }
        self.paths.sort_unstable_by_key(|path| path.id);
        self.paths.shrink_to_fit();
    }

    /// The rounds that were due since the last call.
    pub fn measure(&mut self, fabric: &Fabric, now: Duration) -> Vec<PathResult> {
        let Self { settings, paths, dice, .. } = self;
        paths.iter_mut().filter_map(|path| path.measure(fabric, settings, now, dice)).collect()
    }

    /// Lets the rounds up to `now` pass unmade.
    pub fn skip_to(&mut self, now: Duration) {
        self.paths.iter_mut().for_each(|path| path.next_round = path.next_round.max(now));
    }

    /// The traces that were due since the last call, as far as each NIC's budget goes.
    pub fn trace(&mut self, fabric: &Fabric, now: Duration) -> Vec<Trace> {
        let span = now.saturating_sub(std::mem::replace(&mut self.traced_at, now));
        let budget = (span.as_secs_f64() * TRACES_PER_NIC_PER_S).ceil() as usize;
        let (mut made, mut spent) = (Vec::new(), HashMap::<NicIndex, usize>::new());
        for path in
            self.paths.iter_mut().filter(|it| self.settings.trace && it.schedule.is_due(now))
        {
            let spent = spent.entry(path.ends[0]).or_default();
            if *spent < budget {
                let trace = fabric.trace(path, now, &mut self.dice);
                path.schedule.note_trace(trace.as_ref(), now, &mut self.dice);
                *spent += usize::from(trace.is_some());
                made.extend(trace);
            }
        }
        made
    }

    /// For a server that has lost its traces.
    pub fn trace_again(&mut self) {
        self.paths.iter_mut().for_each(|path| path.schedule = Schedule::default());
    }

    /// Whether peers wait on the agent itself for their answers, and not on its NICs.
    pub fn uses_udp(&self) -> bool {
        self.paths.iter().any(|path| !path.transport.is_rdma())
    }

    /// What came of these orders in the `span` before `now`.
    pub fn sound(
        &mut self,
        fabric: &Fabric,
        orders: &[SoundingOrder],
        span: Duration,
        now: Duration,
    ) -> Vec<Sounding> {
        let find = |order: &SoundingOrder| {
            let place = self.paths.binary_search_by_key(&order.path, |path| path.id).ok()?;
            Some((*order, &self.paths[place]))
        };
        let orders: Vec<_> = orders.iter().filter_map(find).take(MAX_SOUNDINGS).collect();
        fabric.sound(&orders, span, now, &mut self.dice)
    }
}

/// What one report says of a path, as it grows.
struct Tally {
    result: PathResult,
    round_trips: [Histogram; 2],
}

impl Probed {
    fn new(fabric: &Fabric, path: &Path, now: Duration, dice: &mut Dice) -> Option<Self> {
        let (source, target) = (fabric.find_nic(&path.source)?, fabric.find_nic(&path.target)?);
        let route = |ends| fabric.route(ends, path.flow_label, 0);
        Some(Self {
            id: path.id,
            ends: [source, target],
            label: path.flow_label,
            transport: path.route.transport,
            crosses_rails: path.kind == PathKind::SameLeafCrossRail,
            routes: route([source, target]).zip(route([target, source])).map(Into::into),
            next_round: now + Duration::from_millis(dice.below(900) as u64),
            rounds: 0,
            has_answered: false,
            is_losing: false,
            lost_large: false,
            schedule: Schedule::default(),
        })
    }

    fn measure(
        &mut self,
        fabric: &Fabric,
        settings: &ProbeSettings,
        now: Duration,
        dice: &mut Dice,
    ) -> Option<PathResult> {
        let (interval, before) = (settings.interval.0, self.rounds);
        let mut tally =
            Tally { result: PathResult::empty(self.id), round_trips: Default::default() };
        self.next_round = self.next_round.max(now.saturating_sub(interval * MAX_ROUNDS));
        while self.next_round < now {
            let at = self.next_round;
            self.next_round += interval;
            if fabric.is_running(fabric.host_of(self.ends[0]), at) {
                self.rounds += 1;
                self.round(fabric, settings, at, dice, &mut tally);
            }
            if self.crosses_rails && !self.has_answered && self.rounds >= ROUNDS_UNTIL_ISOLATED {
                self.next_round += ISOLATED_RETRY;
            }
        }
        if self.rounds == before {
            return None;
        }
        let Tally { mut result, round_trips } = tally;
        let operations = Operation::all_over(self.transport).iter().copied();
        result.round_trips.extend(operations.zip(round_trips).filter(|(_, all)| all.count() > 0));
        let timing = if self.transport.is_rdma() { Timing::NicClock } else { Timing::Kernel };
        result.timing = (!result.round_trips.is_empty()).then_some(timing);

        self.is_losing = result.lost > 0;
        self.schedule.note_report(result.failure.is_some() || result.large.lost > 0, now);
        let large = u64::from(result.large.answered + result.large.lost);
        fabric.count_packets(self.ends[0], result.answered() + u64::from(result.lost) + 2 * large);
        fabric.count_packets(self.ends[1], result.answered() + 2 * large);
        Some(result)
    }

    /// Nothing is resent, so over RDMA the first loss ends the round. UDP probes go out together.
    fn round(
        &mut self,
        fabric: &Fabric,
        settings: &ProbeSettings,
        at: Duration,
        dice: &mut Dice,
        Tally { result, round_trips }: &mut Tally,
    ) {
        if let Some(failure) = self.obstacle(fabric, at) {
            result.failure = Some(failure);
            return;
        }
        let (is_rdma, is_sprayed) = (self.transport.is_rdma(), fabric.sprays(self.ends[0]));
        let operations = Operation::all_over(self.transport);
        let mut passage = self.passage(fabric, at, is_sprayed, dice);
        let mut was_answered = false;
        for _ in 0..settings.count {
            for (&operation, round_trips) in operations.iter().zip(&mut *round_trips) {
                if dice.chance(passage.survival) {
                    round_trips.record(round_trip(&passage, operation, &fabric.design.noise, dice));
                    (was_answered, self.has_answered) = (true, true);
                } else {
                    result.lost += 1;
                    result.failure = Some(Failure::Timeout);
                    if is_rdma {
                        return;
                    }
                }
                if is_sprayed {
                    passage = self.passage(fabric, at, true, dice);
                }
            }
        }
        let is_due = self.lost_large || self.rounds.is_multiple_of(ROUNDS_PER_LARGE_PROBE);
        if settings.large && is_due && was_answered {
            self.lost_large = !(passage.fits_large && dice.chance(passage.survival));
            result.large.lost += u32::from(self.lost_large);
            result.large.answered += u32::from(!self.lost_large);
        }
    }

    /// What keeps a round from starting. Over UDP, the far end's troubles look like any other loss.
    fn obstacle(&self, fabric: &Fabric, at: Duration) -> Option<Failure> {
        let [source, target] = self.ends;
        let far_host = Part::Host(fabric.host_of(target));
        if fabric.is_down(source, at) {
            Some(Failure::LocalPortDown)
        } else if !self.transport.is_rdma() {
            None
        } else if fabric.has(far_host, Harm::Dead, at)
            // After a loss the queue pairs are made anew, for which the peer's agent must run.
            || (self.is_losing || !self.has_answered) && fabric.has(far_host, Harm::Stall, at)
        {
            Some(Failure::AgentUnreachable)
        } else {
            fabric.is_down(target, at).then_some(Failure::RemotePortDown)
        }
    }

    fn passage(&self, fabric: &Fabric, at: Duration, is_sprayed: bool, dice: &mut Dice) -> Passage {
        let [source, target] = self.ends;
        if !self.transport.is_rdma() && !fabric.is_running(fabric.host_of(target), at) {
            return Passage::NONE;
        }
        let both =
            |[out, back]: &[Route; 2]| fabric.passage(out, at).then(fabric.passage(back, at));
        if !is_sprayed {
            return self.routes.as_ref().map_or(Passage::NONE, both);
        }
        let mut route = |ends| fabric.route(ends, self.label, dice.bits());
        let routes = route([source, target]).zip(route([target, source]));
        routes.map_or(Passage::NONE, |routes| both(&routes.into()))
    }
}

fn round_trip(passage: &Passage, operation: Operation, noise: &Noise, dice: &mut Dice) -> Duration {
    let in_hosts = match operation {
        Operation::Write => 1100,
        // The far NIC must fetch the data over PCIe.
        Operation::Read => 1650,
        Operation::Echo => 40_000,
    };
    let luck = dice.bits();
    let idle = (passage.nanos + in_hosts) as f64;
    let mut nanos = idle * (1.0 + noise.jitter * WAITS[luck as usize % WAITS.len()]);
    if ((luck >> 32) as f64) < noise.spike_share * f64::from(u32::MAX) {
        nanos += noise.spike.as_nanos() as f64 * dice.share().powi(2);
    }
    Duration::from_nanos(nanos as u64 + passage.delay_nanos)
}
