//! All that a server does while the database is its own.

use std::sync::Arc;

use axum::Router;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::front::{Answerer, Front};
use crate::keeper::Keeper;
use crate::podium::Podium;
use crate::seat::Seat;
use crate::tokens::Tokens;
use crate::traffic::{Collector, Listeners};
use crate::{Desk, ethernet, http, notify, on_own_thread, vital};

/// What outlasts a term.
pub(crate) struct Office {
    pub front: Front,
    pub tokens: Arc<Tokens>,
    pub flow_listeners: Arc<Listeners>,
    pub has_tls: bool,
    pub pages: fn(Desk) -> Router,
}

impl Office {
    /// Until the seat is lost, or else until `stop`: then the keeper goes on until the requests
    /// under way are `drained`. Closes the store.
    pub(crate) async fn serve_term(
        &self,
        keeper: Keeper,
        seat: &Seat,
        stop: &CancellationToken,
        drained: &CancellationToken,
    ) {
        let handle = keeper.handle();
        let podium = Arc::new(Podium::new(handle.clone()));
        let collector = Arc::new(Collector::new(self.flow_listeners.clone(), handle.clone()));
        let desk = Desk {
            handle: handle.clone(),
            podium: podium.clone(),
            collector: collector.clone(),
            tokens: self.tokens.clone(),
            has_tls: self.has_tls,
        };
        let router = http::router(desk.clone(), (self.pages)(desk));
        self.front.turn_to(Answerer::Here(router, handle.store.clone()));

        let (over, keep_until) = (stop.child_token(), drained.child_token());
        let end = async {
            keep_until.run_until_cancelled(seat.lost(&handle.store)).await;
            self.front.turn_to(Answerer::Nobody);
            over.cancel();
            keep_until.cancel();
        };
        let conduct = over.clone().run_until_cancelled_owned(podium.conduct());
        let watch = ethernet::watch(handle.clone(), collector.clone());
        let watch = over.clone().run_until_cancelled_owned(watch);
        let collect = over.clone().run_until_cancelled_owned(collector.run());
        let notify = over.clone().run_until_cancelled_owned(notify::run(handle.clone()));
        let until = keep_until.clone();
        let keep = on_own_thread(move || keeper.run(until));
        tokio::join!(end, vital(keep), vital(conduct), vital(watch), vital(collect), vital(notify));
    }
}

/// Ends the others with it, and passes its panic on.
pub(crate) async fn until_one_ends<T: 'static>(mut tasks: JoinSet<T>) {
    if let Some(Err(error)) = tasks.join_next().await
        && error.is_panic()
    {
        std::panic::resume_unwind(error.into_panic());
    }
}
