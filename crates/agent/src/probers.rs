//! Starts and stops probers as the assignment changes. A path that stays keeps its queue pair or
//! its socket.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use railsight_api::{AssignedPath, Assignment};
use railsight_model::{PathId, ProbeSettings};
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::chance::some_of;
use crate::{Shared, rdma, udp};

/// How often a cross-rail path that has never answered is tried again.
const ISOLATED_RETRY: Duration = Duration::from_secs(30);
/// A new UDP path gets a round of its own if the next for all is further off than this.
const FIRST_ROUND_WITHIN: Duration = Duration::from_secs(1);

type UdpOrders = (Vec<AssignedPath>, ProbeSettings);

/// A prober that runs until this is dropped, and what it was told to do.
struct Running<T> {
    orders: (T, ProbeSettings),
    _stop: DropGuard,
}

impl<T: PartialEq + Clone> Running<T> {
    fn keep_or_start(
        old: Option<Self>,
        orders: (T, ProbeSettings),
        start: impl FnOnce(T, ProbeSettings, CancellationToken),
    ) -> Self {
        old.filter(|old| old.orders == orders).unwrap_or_else(|| {
            let stop = CancellationToken::new();
            start(orders.0.clone(), orders.1.clone(), stop.clone());
            Self { orders, _stop: stop.drop_guard() }
        })
    }
}

pub(crate) async fn follow(
    mut assignments: watch::Receiver<Option<Arc<Assignment>>>,
    shared: Arc<Shared>,
) {
    let mut rdma_probers: HashMap<PathId, Running<AssignedPath>> = HashMap::new();
    let mut udp_prober = None;
    while assignments.changed().await.is_ok() {
        let Some(assignment) = assignments.borrow_and_update().clone() else { continue };
        let settings = &assignment.settings;
        let (over_rdma, over_udp): (Vec<_>, Vec<_>) = assignment
            .paths
            .iter()
            .cloned()
            .partition(|assigned| assigned.path.route.transport.is_rdma());
        shared.board.lock().assign(assignment.clone());

        let mut old = std::mem::take(&mut rdma_probers);
        for assigned in over_rdma {
            let id = assigned.path.id;
            let running = Running::keep_or_start(
                old.remove(&id),
                (assigned, settings.clone()),
                |assigned, settings, stop| {
                    tokio::spawn(stop.run_until_cancelled_owned(probe_rdma(
                        assigned,
                        settings,
                        shared.clone(),
                    )));
                },
            );
            rdma_probers.insert(id, running);
        }
        if !over_udp.is_empty() && udp_prober.is_none() {
            let ((orders, taken), shared) = (mpsc::channel(), shared.clone());
            std::thread::spawn(move || probe_udp(&taken, &shared));
            udp_prober = Some(orders);
        }
        if let Some(orders) = &udp_prober {
            let _it_outlives_its_orders = orders.send((over_udp, settings.clone()));
        }
    }
}

async fn probe_rdma(assigned: AssignedPath, settings: ProbeSettings, shared: Arc<Shared>) {
    let period = settings.interval.0;
    let spread = period.min(Duration::from_secs(1)).mul_f64(0.9);
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let mut prober = rdma::Prober::new(shared.rdma.clone(), assigned.clone(), settings);
    for attempt in 1_u64.. {
        let next_round = async {
            ticks.tick().await;
            // At a fixed moment, a round would meet the same other rounds and periodic jobs every time.
            sleep(some_of(spread)).await;
        };
        prober.rest(next_round).await;
        let Some(key) = shared.keys.cluster_key() else { continue };
        let inventory = shared.inventory.borrow().clone();
        let round = prober.round(&inventory.nics, &key).await;
        shared.board.lock().record(&assigned, &round);
        shared.tracer.observe(assigned.path.id, &round);
        // The first attempts may only have found the peer still starting.
        if attempt >= 3 && shared.board.lock().is_isolated(&assigned) {
            sleep(ISOLATED_RETRY).await;
        }
    }
}

/// One thread for all UDP paths: a wake-up costs more than a datagram. It ends with its `orders`.
fn probe_udp(orders: &mpsc::Receiver<UdpOrders>, shared: &Shared) {
    let mut prober = udp::Prober::new(shared.outlets.clone());
    let (mut paths, mut settings) = UdpOrders::default();
    let mut due = Instant::now();
    loop {
        let wait = due.saturating_duration_since(Instant::now());
        let news = if paths.is_empty() {
            orders.recv().map_err(Into::into)
        } else {
            orders.recv_timeout(wait)
        };
        match news {
            Ok(news) => {
                (paths, settings) = orders.try_iter().last().unwrap_or(news);
                prober.keep_only(&paths);
                due = due.min(Instant::now() + settings.interval.0);
                if due > Instant::now() + FIRST_ROUND_WITHIN {
                    let new = paths.iter().filter(|assigned| !prober.has_probed(assigned.path.id));
                    let new: Vec<_> = new.cloned().collect();
                    round_over_udp(&mut prober, &new, &settings, shared);
                }
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if !paths.is_empty() && Instant::now() >= due {
            due = Instant::now() + settings.interval.0;
            round_over_udp(&mut prober, &paths, &settings, shared);
        }
    }
}

fn round_over_udp(
    prober: &mut udp::Prober,
    paths: &[AssignedPath],
    settings: &ProbeSettings,
    shared: &Shared,
) {
    let Some(key) = shared.keys.cluster_key() else { return };
    let inventory = shared.inventory.borrow().clone();
    let rounds = prober.round(paths, settings, &inventory.nics, &key);
    let mut board = shared.board.lock();
    for (assigned, round) in paths.iter().zip(&rounds) {
        board.record(assigned, round);
        shared.tracer.observe(assigned.path.id, round);
    }
}
