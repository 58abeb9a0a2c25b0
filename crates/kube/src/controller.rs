//! The controller's tasks. Every replica serves HTTP; the leader also runs, side by side:
//!
//! ```text
//! mirrors of Nodes, Pods and CRDs ─┬─ the fabric's round: labels, conditions, taints, CRDs
//!                                  └─ the gate's round
//! the sweep of old reservations
//! ```

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use railsight_api::Client;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::cluster::Cluster;
use crate::error::{Complaint, Error};
use crate::gate::Gate;
use crate::lease::Lease;
use crate::mirror::Mirror;
use crate::nodes::NodeKeeper;
use crate::objects::NodeSpec;
use crate::unifabric::Unifabric;
use crate::{Settings, reserve};

pub struct Controller {
    settings: Settings,
    server: Client,
    cluster: Arc<Cluster>,
    address: SocketAddr,
    listener: Option<TcpListener>,
}

impl Controller {
    pub async fn start(settings: Settings, server: Client) -> Result<Self, Error> {
        settings.check()?;
        let cluster = Arc::new(Cluster::find(settings.namespace.clone(), settings.dry_run).await?);
        let (listener, address) = railsight_api::listen(settings.listen, "--listen")?;
        Ok(Self { settings, server, cluster, address, listener: Some(listener) })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub async fn run(mut self, stop: CancellationToken) {
        let routes = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .merge(reserve::routes(self.cluster.clone(), &self.settings));
        let serving = self.listener.take().map(|it| axum::serve(it, routes).into_future());
        let serving = serving.map(tokio::spawn);

        let mut lease = Lease::new(&self.cluster, &self.settings.lease);
        if self.settings.dry_run {
            // It must not keep the real one from leading.
            stop.run_until_cancelled(self.lead(lease.reference())).await;
        } else {
            stop.run_until_cancelled(self.take_turns(&mut lease)).await;
            lease.give_up().await;
        }
        serving.inspect(|task| task.abort());
    }

    async fn take_turns(&self, lease: &mut Lease<'_>) {
        loop {
            let since = lease.acquire().await;
            let itself = lease.reference();
            tokio::select! {
                // A leader that wakes from a long pause must find that out before it writes.
                biased;
                () = lease.hold(since) => {}
                () = self.lead(itself) => {}
            }
        }
    }

    /// Starts from fresh lists, which hold all that the last leader wrote.
    async fn lead(&self, itself: Value) {
        let Self { settings, server, cluster, .. } = self;
        let (nodes, pods) = (Mirror::new(cluster), Mirror::new(cluster));
        let unifabric = Unifabric::new(cluster, server, settings);
        let gate = async {
            let gate = Gate { cluster, server, settings, pods: &pods, nodes: &nodes };
            let unfinished = "status.phase!=Succeeded,status.phase!=Failed";
            tokio::join!(pods.follow(unfinished), self.repeat(async || gate.round().await));
        };
        let sweep = self.repeat(async || reserve::sweep(cluster).await);
        tokio::join!(
            nodes.follow(""),
            unifabric.follow(),
            self.show_the_fabric(&nodes, &unifabric, itself),
            when(settings.gate, gate),
            when(settings.reservations.is_some(), sweep),
        );
    }

    async fn show_the_fabric(
        &self,
        nodes: &Mirror<'_, NodeSpec>,
        unifabric: &Unifabric<'_>,
        itself: Value,
    ) {
        let mut keeper =
            NodeKeeper::new(&self.cluster, &self.server, &self.settings, nodes, itself);
        let [mut of_server, mut of_crds] = [(); 2].map(|()| Complaint::default());
        loop {
            let status = of_server.note(self.server.status().await.map_err(Error::from));
            keeper.round(status.as_ref()).await;
            if let Some((status, nodes)) = status.zip(nodes.snapshot()) {
                of_crds.note(unifabric.round(&status, &nodes).await);
            }
            sleep(self.settings.interval.0).await;
        }
    }

    async fn repeat(&self, round: impl AsyncFn() -> Result<(), Error>) {
        let mut complaint = Complaint::default();
        loop {
            complaint.note(round().await);
            sleep(self.settings.interval.0).await;
        }
    }
}

pub(crate) async fn when(wanted: bool, task: impl Future<Output = ()>) {
    if wanted {
        task.await;
    }
}
