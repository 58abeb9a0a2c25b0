//! The subnet manager: the states of IBA 14.4.1, each a function that returns the next.
//!
//! ```text
//!               no master                handover, or a higher master
//! DISCOVERING ─────────────> MASTER <───────────────────────────────> STANDBY
//!   │  ^  └──────────────────────── a master, and we have a priority ──^  │
//!   │  └──────────────────────────────────────────── the master is gone ──┘
//!   └─> NOT ACTIVE: a master, and we have no priority
//! ```

mod election;
mod forwarding;
mod guard;
mod lids;
mod master;
mod multicast;
mod operator;
mod parking;
mod peers;
mod pkeys;
mod ports;
mod qos;
mod rehearsal;
mod standby;
mod sweep;

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

pub use operator::{Brief, Ending, Failure, Intent, Mode, News, NewsKind, Operator, Order, Status};
use railsight_model::ib::SmState;
use railsight_model::{Guid, text};
use railsight_wire::mad::{MadPort, SmInfo};

use self::master::Master;
use crate::Subnet;
use crate::discovery::Changes;
use crate::exchange::Exchange;
use crate::reception::Call;

/// The longest that an order waits while there is nothing else to do.
const TICK: Duration = Duration::from_millis(100);
/// A complaint that keeps coming is passed on this often.
const REPEAT_AFTER: Duration = Duration::from_secs(600);
const TAKEOVER_CHECKS: u8 = 3;
const MAX_COMPLAINTS: usize = 1_000;
/// Two masters without priorities both give way. After this long they look whether anybody stayed.
const GIVING_WAY: Duration = Duration::from_secs(3);

/// Manages the subnet behind `port` until `brief` is fulfilled or `operator` says stop.
pub fn run(
    port: &mut dyn MadPort,
    brief: Brief,
    operator: &mut dyn Operator,
) -> Result<Ending, Failure> {
    let mut exchange = Exchange::new(port, &brief.settings);
    let housemate = peers::housemate(&mut exchange)?.map(|other| {
        let state = other.state().as_str().replace('_', " ");
        format!(
            "another subnet manager ({state}) is running on this port: stop it, or use another port"
        )
    });
    if brief.mode != Mode::DryRun {
        housemate.clone().map_or(Ok(()), |why| Err(Failure::Unable(why)))?;
        exchange.claim_port()?;
    }
    let mut context = Context {
        exchange,
        operator,
        status: Status {
            priority: brief.settings.priority.unwrap_or_default(),
            ..Status::default()
        },
        brief,
        checks_left: TAKEOVER_CHECKS,
        has_crossed_a_master: false,
        has_new_partitions: false,
        must_recheck: false,
        complaints: BTreeMap::new(),
    };
    let mut role = Role::Discovering(None);
    loop {
        role = match role {
            Role::Discovering(given_up) => context.elect(given_up)?,
            Role::Standby(mut subnet, master) => context.stand_by(&mut subnet, master)?,
            Role::NotActive(why) => context.rest(&why, None)?,
            Role::GivingWay(why) => context.rest(&why, Some(GIVING_WAY))?,
            Role::Master(Some(survey)) => Master::new(&mut context, *survey).serve()?,
            Role::Master(None) => context.take_charge()?,
            Role::Ended(Ending::DryRun { intents, mut objections }) => {
                objections.extend(housemate);
                return Ok(Ending::DryRun { intents, objections });
            }
            Role::Ended(ending) => return Ok(ending),
        }
    }
}

enum Role {
    /// With a manager whose silence is not to be waited for.
    Discovering(Option<Guid>),
    Standby(Box<Subnet>, SmInfo),
    /// With the subnet, if it has just been discovered.
    Master(Option<Box<Survey>>),
    NotActive(String),
    GivingWay(String),
    Ended(Ending),
}

/// A discovery's result.
struct Survey {
    subnet: Subnet,
    changes: Changes,
    started: Instant,
}

/// What lasts from one role to the next.
struct Context<'a> {
    exchange: Exchange<'a>,
    operator: &'a mut dyn Operator,
    brief: Brief,
    status: Status,
    /// Tries at the check of a takeover; none once it has passed.
    checks_left: u8,
    /// We were master beside another, which may not know that we wrote.
    has_crossed_a_master: bool,
    has_new_partitions: bool,
    must_recheck: bool,
    complaints: BTreeMap<String, Instant>,
}

impl Context<'_> {
    fn tell(&mut self, kind: NewsKind, text: String) {
        self.publish();
        self.operator.tell(News { kind, text });
    }

    /// Tells of a problem that others can bring up as often as they like.
    fn complain(&mut self, text: String) {
        let now = self.exchange.now();
        self.complaints.retain(|_, told| now < *told + REPEAT_AFTER);
        if self.complaints.len() < MAX_COMPLAINTS && !self.complaints.contains_key(&text) {
            self.complaints.insert(text.clone(), now);
            self.tell(NewsKind::Problem, text);
        }
    }

    fn report_impostor(&mut self, guid: Guid) {
        self.complain(format!("refused an order from 0x{guid}, which lacks our SM_Key or M_Key"));
    }

    fn set_state(&mut self, state: SmState) {
        self.exchange.reception.me.set_state(state);
        if state != SmState::Master {
            self.exchange.reception.queries.clear();
            let status = &mut self.status;
            (status.engine, status.held_links, status.standby_managers, status.problems) =
                (None, 0, 0, 0);
        }
        self.status.is_up = false;
        self.publish();
    }

    fn publish(&mut self) {
        let (exchange, status) = (&self.exchange, &mut self.status);
        status.state = Some(exchange.reception.me.state());
        (status.smps_total, status.smp_timeouts_total) = (exchange.sent, exchange.lost);
        (status.traps_total, status.sa_dropped_total) =
            (exchange.reception.traps, exchange.reception.dropped_queries);
        self.operator.publish(status);
    }

    fn count(&mut self, subnet: &Subnet) {
        self.status.switches = subnet.switches().count();
        self.status.adapter_ports = subnet.end_ports().count() - self.status.switches;
        self.status.links = subnet.topology.links().count();
    }

    fn keep_lids(&mut self) {
        if self.brief.mode != Mode::DryRun {
            self.exchange.while_answering(|| self.operator.keep_lids(&self.brief.lids));
        }
    }

    fn census(&self) -> String {
        let Status { switches, adapter_ports, links, .. } = self.status;
        let ending = if switches == 1 { "" } else { "es" };
        format!(
            "{switches} switch{ending}, {} and {}",
            text::count(adapter_ports, "adapter port"),
            text::count(links, "link")
        )
    }

    /// Waits for `deadline` or for something to attend to, but not long. False if told to stop.
    fn idle_until(&mut self, mut deadline: Instant) -> io::Result<bool> {
        self.publish();
        if self.exchange.reception.me.state() != SmState::Master {
            self.exchange.catch_up()?;
        }
        while let Some(order) = self.operator.next_order() {
            deadline = self.exchange.now();
            match order {
                Order::Stop => return Ok(false),
                Order::Recheck => self.must_recheck = true,
                Order::Repartition(partitions) => {
                    (self.brief.partitions, self.has_new_partitions) = (partitions, true);
                }
            }
        }
        self.exchange.listen(deadline.min(self.exchange.now() + TICK))?;
        Ok(true)
    }

    /// Lets `duration` pass, for a manager that has no subnet to look after. False if told to stop.
    fn pause(&mut self, duration: Duration) -> io::Result<bool> {
        let end = self.exchange.now() + duration;
        while self.exchange.now() < end {
            if !self.idle_until(end)? {
                return Ok(false);
            }
            while let Some(call) = self.exchange.reception.calls.pop_front() {
                if let Call::Impostor(guid) = call {
                    self.report_impostor(guid);
                }
            }
        }
        Ok(true)
    }

    /// Refuses to go on if taking over would harm the subnet. Only at start-up: in a failover, any
    /// master is better than none. False if the subnet should be read again first.
    fn check_takeover(&mut self, subnet: &mut Subnet) -> Result<bool, Failure> {
        if self.checks_left == 0 {
            return Ok(true);
        }
        let guard::Objections { all: objections, is_uncertain } =
            guard::objections(&mut self.exchange, subnet, &self.brief)?;
        self.checks_left = if is_uncertain { self.checks_left - 1 } else { 0 };
        if self.checks_left > 0 {
            return Ok(false);
        }
        if !self.brief.force && !objections.is_empty() {
            return Err(Failure::Refused(objections));
        }
        for objection in objections {
            self.tell(
                NewsKind::Problem,
                format!("going on because of --force, although {objection}"),
            );
        }
        Ok(true)
    }
}
