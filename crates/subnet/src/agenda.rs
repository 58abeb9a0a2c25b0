//! Steps that wait for their turn: VL15 has no flow control, so a node that is sent too much drops it.

use std::collections::VecDeque;

use railsight_model::ib::{NodeId, PortId, PortNumber};
use rustc_hash::FxHashMap;

pub(crate) struct Agenda<Step> {
    per_node: u8,
    queues: FxHashMap<NodeId, Queue<Step>>,
    /// The nodes that have a step waiting and room for it.
    ready: VecDeque<NodeId>,
}

struct Queue<Step> {
    waiting: VecDeque<(PortNumber, Step)>,
    in_flight: u8,
}

impl<Step> Agenda<Step> {
    pub(crate) fn new(per_node: u8) -> Self {
        Self { per_node: per_node.max(1), queues: FxHashMap::default(), ready: VecDeque::new() }
    }

    pub(crate) fn push(&mut self, port: PortId, step: Step) {
        let empty = || Queue { waiting: VecDeque::new(), in_flight: 0 };
        let queue = self.queues.entry(port.node).or_insert_with(empty);
        if queue.waiting.is_empty() && queue.in_flight < self.per_node {
            self.ready.push_back(port.node);
        }
        queue.waiting.push_back((port.number, step));
    }

    /// The next step, which holds one of its node's places until [`Self::finish`].
    pub(crate) fn start(&mut self) -> Option<(PortId, Step)> {
        let node = *self.ready.front()?;
        let queue = self.queues.get_mut(&node)?;
        let (number, step) = queue.waiting.pop_front()?;
        queue.in_flight += 1;
        if queue.waiting.is_empty() || queue.in_flight == self.per_node {
            self.ready.pop_front();
        }
        Some((node.port(number), step))
    }

    pub(crate) fn finish(&mut self, node: NodeId) {
        let Some(queue) = self.queues.get_mut(&node) else { return };
        if queue.in_flight == self.per_node && !queue.waiting.is_empty() {
            // Nodes are finished in the order in which they were begun, so discovery goes breadth first.
            self.ready.push_front(node);
        }
        queue.in_flight -= 1;
        if queue.in_flight == 0 && queue.waiting.is_empty() {
            self.queues.remove(&node);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_node_waits_and_holds_up_no_other() {
        let port = |node| NodeId(node).port(PortNumber(1));
        let mut agenda = Agenda::new(2);
        for (node, step) in [(0, 'a'), (0, 'b'), (0, 'c'), (1, 'd')] {
            agenda.push(port(node), step);
        }
        let start_all = |agenda: &mut Agenda<char>| -> String {
            std::iter::from_fn(|| agenda.start()).map(|(_, step)| step).collect()
        };
        assert_eq!(start_all(&mut agenda), "abd");
        agenda.finish(NodeId(1));
        assert_eq!(start_all(&mut agenda), "");
        agenda.finish(NodeId(0));
        assert_eq!(start_all(&mut agenda), "c");
    }
}
