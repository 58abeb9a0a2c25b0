//! A simulated fabric with managers on it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use railsight_model::Lid;
use railsight_model::ib::{LidBook, NodeId, Partitions, PortId, PortNumber, Priority};
use railsight_model::ib::{SmState, Topology};
use railsight_sim::ib::{Fabric, Process};
use railsight_sim::shapes::{self, FatTree};
use railsight_subnet::manager::{self, Brief, Ending, Failure, Mode, News, NewsKind};
use railsight_subnet::manager::{Operator, Order, Status};

/// Virtual, and generous: it matters only when a test fails.
const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Four leaves of four hosts, with two cables from each to each of two spines.
pub(crate) fn small_tree() -> Topology {
    shapes::fat_tree(FatTree { radix: 8, hosts: 16, levels: 2, rails: 1 })
}

pub(crate) fn three_levels() -> Topology {
    shapes::fat_tree(FatTree { radix: 6, hosts: 36, levels: 3, rails: 1 })
}

pub(crate) fn with_priority(priority: u8) -> Brief {
    let mut brief = Brief::default();
    brief.settings.priority = Priority::new(priority);
    brief
}

pub(crate) fn partitions(text: &str) -> Partitions {
    railsight_formats::partitions::read(text).unwrap().partitions
}

pub(crate) struct Lab {
    fabric: Fabric,
    /// As it was cabled at first.
    pub plan: Topology,
}

impl Deref for Lab {
    type Target = Fabric;

    fn deref(&self) -> &Fabric {
        &self.fabric
    }
}

impl Lab {
    pub(crate) fn new(plan: Topology) -> Self {
        Self::seeded(plan, 1)
    }

    pub(crate) fn seeded(plan: Topology, seed: u64) -> Self {
        Self { fabric: Fabric::new(&plan, seed), plan }
    }

    pub(crate) fn node(&self, name: &str) -> NodeId {
        self.plan.nodes().find(|(_, node)| node.description == name).unwrap().0
    }

    pub(crate) fn port(&self, name: &str, number: u8) -> PortId {
        self.node(name).port(PortNumber(number))
    }

    pub(crate) fn host(&self, index: usize) -> PortId {
        let mut adapters = self.plan.nodes().filter(|(_, node)| !node.is_switch());
        adapters.nth(index).unwrap().0.port(PortNumber(1))
    }

    pub(crate) fn lid(&self, port: PortId) -> Lid {
        self.port_info(port).lid()
    }

    /// Of the ports that are in use.
    pub(crate) fn lids(&self) -> BTreeMap<PortId, Lid> {
        self.topology().addressed().map(|(port, lids)| (port, lids.base())).collect()
    }

    pub(crate) fn start(&self, port: PortId, brief: Brief) -> Sm<'_> {
        let desk = Desk::default();
        let mut operator = desk.clone();
        let process = self.spawn(port, move |port| manager::run(port, brief, &mut operator));
        Sm { lab: self, desk, process: Some(process) }
    }

    /// Starts a manager and waits until it has the subnet up.
    #[track_caller]
    pub(crate) fn bring_up(&self, port: PortId, brief: Brief) -> Sm<'_> {
        let manager = self.start(port, brief);
        manager.wait_for_up(1);
        manager
    }

    /// Runs `--once`, unless `brief` asks for a dry run.
    pub(crate) fn once(&self, port: PortId, mut brief: Brief) -> Result<Ending, Failure> {
        if brief.mode == Mode::Watch {
            brief.mode = Mode::Once;
        }
        self.start(port, brief).ending()
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, what: &str, condition: impl FnMut() -> bool) {
        assert!(self.run_until(PATIENCE, condition), "waited in vain for {what}");
    }

    /// `links` are active, every port on them reaches every LID, and there is no credit loop.
    #[track_caller]
    pub(crate) fn assert_sound(&self, links: usize) {
        let topology = self.topology();
        assert_eq!(topology.links().count(), links, "active links");
        let is_cabled = |port: PortId| topology[port.node].cables().next().is_some();
        let ports: Vec<_> = topology.addressed().filter(|&(port, _)| is_cabled(port)).collect();
        for &(from, _) in &ports {
            for (to, lid) in
                ports.iter().flat_map(|&(to, lids)| lids.iter().map(move |lid| (to, lid)))
            {
                let end = self.trace(from, lid).map(|path| path[path.len() - 1]);
                assert_eq!(
                    end,
                    Ok(to),
                    "from {} to {}",
                    topology.port_name(from),
                    topology.port_name(to)
                );
            }
        }
        assert_eq!(railsight_routing::verify(&topology, &self.tables()).unwrap().credit_loop, None);
    }

    #[track_caller]
    pub(crate) fn assert_whole(&self) {
        self.assert_sound(self.plan.links().count());
    }

    /// Every port in use takes `manager` for its master.
    #[track_caller]
    pub(crate) fn assert_ruled_from(&self, manager: PortId) {
        let masters = self.lids().into_keys().map(|port| self.port_info(port).master_lid());
        assert_eq!(masters.filter(|&master| master != self.lid(manager)).count(), 0);
    }
}

#[derive(Default)]
struct Papers {
    orders: VecDeque<Order>,
    news: Vec<News>,
    lids: LidBook,
    status: Status,
}

#[derive(Clone, Default)]
struct Desk(Arc<Mutex<Papers>>);

impl Operator for Desk {
    fn next_order(&mut self) -> Option<Order> {
        self.0.lock().orders.pop_front()
    }

    fn tell(&mut self, news: News) {
        self.0.lock().news.push(news);
    }

    fn keep_lids(&mut self, lids: &LidBook) {
        self.0.lock().lids.clone_from(lids);
    }

    fn publish(&mut self, status: &Status) {
        self.0.lock().status.clone_from(status);
    }
}

/// A running manager. A failing test shows its log.
pub(crate) struct Sm<'a> {
    lab: &'a Lab,
    desk: Desk,
    process: Option<Process<Result<Ending, Failure>>>,
}

impl Sm<'_> {
    pub(crate) fn process(&self) -> &Process<Result<Ending, Failure>> {
        self.process.as_ref().unwrap()
    }

    pub(crate) fn order(&self, order: Order) {
        self.desk.0.lock().orders.push_back(order);
    }

    pub(crate) fn status(&self) -> Status {
        self.desk.0.lock().status.clone()
    }

    pub(crate) fn lid_book(&self) -> LidBook {
        self.desk.0.lock().lids.clone()
    }

    pub(crate) fn log(&self) -> String {
        self.desk.0.lock().news.iter().map(|news| format!("{}\n", news.text)).collect()
    }

    /// How often it has said `SUBNET UP`.
    pub(crate) fn ups(&self) -> usize {
        self.desk.0.lock().news.iter().filter(|news| news.kind == NewsKind::SubnetUp).count()
    }

    #[track_caller]
    pub(crate) fn wait_for_up(&self, count: usize) {
        self.lab.wait_for("SUBNET UP", || self.ups() >= count);
    }

    #[track_caller]
    pub(crate) fn wait_for_state(&self, state: SmState) {
        self.lab.wait_for(state.as_str(), || self.status().state == Some(state));
    }

    /// Does `change`, and returns the time to the next `SUBNET UP`.
    #[track_caller]
    pub(crate) fn after(&self, change: impl FnOnce()) -> Duration {
        let (before, start) = (self.ups(), self.lab.now());
        change();
        self.wait_for_up(before + 1);
        self.lab.now() - start
    }

    #[track_caller]
    pub(crate) fn assert_told(&self, phrase: &str) {
        assert!(self.log().contains(phrase), "it never said `{phrase}`");
    }

    pub(crate) fn ending(&mut self) -> Result<Ending, Failure> {
        self.process.take().unwrap().join()
    }
}

impl Drop for Sm<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let ending = self.process.take_if(|process| process.is_finished()).map(Process::join);
            eprintln!("--- a manager's log\n{}ending: {ending:?}", self.log());
        }
    }
}
