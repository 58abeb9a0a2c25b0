//! A lossless Ethernet fabric as a fluid, moved through its queues two microseconds at a time.
//!
//! Faults are planted as causes. Marks, pauses, drops and watchdog events come out of the queues,
//! and leave the model only as the [`DeviceReport`]s that a switch or a NIC would give.
//!
//! ```
//! let mut fabric = Fabric::new(Design::leaf_spine(4, 2, 4), 1);
//! fabric.start(Flow::new("gpu01", "gpu16"));
//! fabric.plant(Fault::SlowReceiver { host: "gpu16".into(), share: 0.3 });
//! fabric.run(Duration::from_secs(10));
//! let reports = fabric.reports();
//! ```
//!
//! Devices are `gpu01`, `leaf1`, `spine1`, `core1` and so on. A name that the fabric does not have
//! is a mistake in the test, and panics.

mod clock;
mod dcqcn;
mod design;
mod faults;
mod flow;
mod meter;
mod queues;
mod reports;
#[cfg(test)]
mod tests;
mod watchdog;
mod wiring;

use std::time::Duration;

use railsight_ethernet::{DeviceReport, Priority};

pub use self::design::{Buffers, Design, Watchdog};
pub use self::faults::Fault;
pub use self::flow::{Flow, FlowId, FlowReport};
pub use self::reports::Gap;
use self::{clock::Clock, flow::Stream, queues::Port, wiring::Node};
use crate::dice::Dice;

/// The priority that flows take unless they are told otherwise.
pub const ROCE: Priority = Priority::new(3).expect("it is below 8");
/// A second lossless priority.
pub const STORAGE: Priority = Priority::new(4).expect("it is below 8");
pub const LOSSY: Priority = Priority::new(0).expect("it is below 8");
const CLASSES: [Priority; 3] = [ROCE, STORAGE, LOSSY];

/// Also the time that data, or a pause frame, takes to cross a cable.
const STEP_US: f64 = 2.0;
const PACKET_BYTES: f64 = 4096.0;

fn steps(time: Duration) -> u64 {
    time.as_micros() as u64 / STEP_US as u64
}

fn time(steps: u64) -> Duration {
    Duration::from_micros(steps * STEP_US as u64)
}

pub struct Fabric {
    design: Design,
    nodes: Vec<Node>,
    ports: Vec<Port>,
    streams: Vec<Stream>,
    clock: Clock,
    dice: Dice,
}

impl Fabric {
    pub fn new(design: Design, seed: u64) -> Self {
        let (nodes, ports, streams, clock) = Default::default();
        let mut fabric = Self { design, nodes, ports, streams, clock, dice: Dice::new(seed) };
        fabric.wire();
        (0..fabric.nodes.len()).for_each(|node| fabric.read(node));
        fabric
    }

    /// The textbook incast: `gpu01` and `gpu02` send all they can to `gpu03`, each host on its own
    /// leaf, over spine links that are faster than the hosts'. ECN copes, until a fault is planted.
    pub fn two_to_one(seed: u64) -> Self {
        let mut fabric = Self::new(Design::leaf_spine(3, 2, 1), seed);
        for sender in ["gpu01", "gpu02"] {
            fabric.start(Flow::new(sender, "gpu03"));
        }
        fabric
    }

    /// Seconds cost little more than milliseconds, while nothing starts, stops or fails.
    ///
    /// Each device is read once, at its own moment in the last twentieth of the time.
    pub fn run(&mut self, time: Duration) {
        let end = self.clock.now + steps(time);
        let spread = steps(time) as usize / 20 + 1;
        let moment = |node| (end - self.dice.below(spread) as u64, node);
        let mut readings: Vec<_> = (0..self.nodes.len()).map(moment).collect();
        readings.sort_unstable();
        for (moment, node) in readings {
            self.advance_to(moment);
            self.read(node);
        }
        self.advance_to(end);
    }

    pub fn elapsed(&self) -> Duration {
        time(self.clock.now)
    }

    /// The latest reading of each device that is watched, less its [`Gap`]s.
    pub fn reports(&self) -> Vec<DeviceReport> {
        self.nodes.iter().filter_map(|node| self.report(node)).collect()
    }

    /// Leaf by leaf.
    pub fn hosts(&self) -> Vec<String> {
        self.nodes.iter().filter(|node| node.is_host).map(|node| node.name.clone()).collect()
    }

    /// Leaves, then spines, then cores.
    pub fn switches(&self) -> Vec<String> {
        self.nodes.iter().filter(|node| !node.is_host).map(|node| node.name.clone()).collect()
    }

    /// The leaf that `host` is cabled to, and that leaf's port.
    pub fn attachment(&self, host: &str) -> (String, String) {
        self.label(self.ports[self.nodes[self.node(host)].ports[0]].peer)
    }

    fn node(&self, name: &str) -> usize {
        let found = self.nodes.iter().position(|node| node.name == name);
        found.unwrap_or_else(|| panic!("the fabric has no {name}"))
    }

    fn label(&self, port: usize) -> (String, String) {
        let Port { node, name, .. } = &self.ports[port];
        (self.nodes[*node].name.clone(), name.clone())
    }
}
