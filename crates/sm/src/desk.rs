//! The manager's operator, and what it shares with the other tasks.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};

use parking_lot::Mutex;
use railsight_model::EventKind;
use railsight_model::ib::LidBook;
use railsight_subnet::manager::{News, NewsKind, Operator, Order, Status};

use crate::lid_store::LidStore;
use crate::outbox::Outbox;

#[derive(Default)]
pub(crate) struct Board {
    pub tally: Mutex<Tally>,
    pub outbox: Outbox,
}

#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub status: Status,
    /// The latest reload failed.
    pub partitions_are_stale: bool,
    /// The latest write of the book failed.
    pub lid_book_is_stale: bool,
}

impl Board {
    pub(crate) fn tell(&self, kind: NewsKind, text: &str) {
        match kind {
            NewsKind::Problem | NewsKind::LinkLost => tracing::warn!("{text}"),
            _ => tracing::info!("{text}"),
        }
        let kind = match kind {
            NewsKind::Progress => return,
            NewsKind::Role => EventKind::SmRole,
            NewsKind::SubnetUp => EventKind::SubnetUp,
            NewsKind::Routing => EventKind::Routing,
            NewsKind::LinkLost => EventKind::LinkLost,
            NewsKind::LinkReturned => EventKind::LinkReturned,
            NewsKind::Repartitioned => EventKind::Repartitioned,
            NewsKind::Problem => EventKind::SmProblem,
        };
        self.outbox.post(kind, text);
    }
}

pub(crate) struct Desk {
    pub orders: Receiver<Order>,
    /// A dry run has none.
    pub lid_store: Option<LidStore>,
    pub board: Arc<Board>,
}

impl Operator for Desk {
    fn next_order(&mut self) -> Option<Order> {
        match self.orders.try_recv() {
            Ok(order) => Some(order),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Order::Stop),
        }
    }

    fn tell(&mut self, news: News) {
        self.board.tell(news.kind, &news.text);
    }

    /// A full disk is no reason to leave ports down: while they are up, they hold their LIDs themselves.
    fn keep_lids(&mut self, lids: &LidBook) {
        let error = self.lid_store.as_ref().and_then(|store| store.keep(lids).err());
        self.board.tally.lock().lid_book_is_stale = error.is_some();
        if let Some(error) = error {
            self.board.tell(NewsKind::Problem, &error.to_string());
        }
    }

    fn publish(&mut self, status: &Status) {
        self.board.tally.lock().status.clone_from(status);
    }
}
