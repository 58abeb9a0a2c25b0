//! One replica leads, by a Lease. Each goes by its own monotonic clock, so no clocks need agree.

use std::time::Duration;

use jiff::Timestamp;
use railsight_model::text;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use crate::cluster::{Change, Cluster};
use crate::error::{Complaint, Error};
use crate::objects::{Kind, Object, parts};

const DURATION_SECONDS: u64 = 15;
/// The leader stops this long after its last renewal, well before another may start.
const TRUSTED_FOR: Duration = Duration::from_secs(10);
const STEP: Duration = Duration::from_secs(2);

parts! {
    LeaseSpec {
        holder_identity: Option<String>,
        lease_duration_seconds: u64,
    }
}

impl Kind for LeaseSpec {
    const KIND: &str = "Lease";
    const PLURAL: &str = "leases";
    const GROUP: &str = "coordination.k8s.io";
    type Status = Value;
}

pub(crate) struct Lease<'a> {
    cluster: &'a Cluster,
    name: &'a str,
    identity: String,
    /// As last read or written, and since when it has been so.
    seen: Option<(Object<LeaseSpec>, Instant)>,
    complaint: Complaint,
}

impl<'a> Lease<'a> {
    pub(crate) fn new(cluster: &'a Cluster, name: &'a str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "railsight".into());
        let identity = format!("{host}_{}", text::hex(&railsight_api::random_bytes::<4>()));
        Self { cluster, name, identity, seen: None, complaint: Complaint::default() }
    }

    /// What the Events that concern no Node are about.
    pub(crate) fn reference(&self) -> Value {
        self.seen.as_ref().map(|(lease, _)| lease.reference()).unwrap_or_default()
    }

    /// Returns the time of the claim.
    pub(crate) async fn acquire(&mut self) -> Instant {
        let mut leader = None;
        loop {
            let asked = Instant::now();
            if self.claim().await {
                tracing::info!("leading, as {}", self.identity);
                return asked;
            }
            let holder = self.seen.as_ref().and_then(|(it, _)| it.spec.holder_identity.clone());
            if let Some(holder) = holder.filter(|holder| leader.as_ref() != Some(holder)) {
                tracing::info!("standing by: {} leads", leader.insert(holder));
            }
            sleep(STEP).await;
        }
    }

    /// Returns when the Lease can no longer be counted on.
    pub(crate) async fn hold(&mut self, mut renewed: Instant) {
        loop {
            let deadline = renewed + TRUSTED_FOR;
            let renewal = async {
                sleep(STEP).await;
                (Instant::now(), self.claim().await)
            };
            match timeout_at(deadline, renewal).await {
                Ok((asked, true)) => renewed = asked,
                Ok((_, false)) if self.is_ours() && Instant::now() < deadline => {}
                _ => return tracing::warn!("no longer leading: the Lease was not renewed"),
            }
        }
    }

    /// Lets another take over at once.
    pub(crate) async fn give_up(&mut self) {
        let freeing = async {
            self.read().await?;
            let Some((lease, _)) = self.seen.as_ref().filter(|_| self.is_ours()) else {
                return Ok(None);
            };
            let change = Change::Spec(json!({"leaseDurationSeconds": DURATION_SECONDS}));
            self.cluster.patch("give up the Lease", lease, change).await
        };
        if let Ok(freed) = tokio::time::timeout(STEP, freeing).await {
            self.complaint.note(freed);
        }
    }

    fn is_ours(&self) -> bool {
        let holder = self.seen.as_ref().and_then(|(lease, _)| lease.spec.holder_identity.as_ref());
        holder == Some(&self.identity)
    }

    async fn claim(&mut self) -> bool {
        match self.try_to_claim().await {
            Err(Error::Refused { code: 409, .. }) => false,
            other => self.complaint.note(other).unwrap_or(false),
        }
    }

    async fn read(&mut self) -> Result<(), Error> {
        let lease = self.cluster.get::<LeaseSpec>(Some(&self.cluster.namespace), self.name).await?;
        let version = |lease: &Object<LeaseSpec>| lease.metadata.resource_version.clone();
        if lease.as_ref().map(version) != self.seen.as_ref().map(|(seen, _)| version(seen)) {
            self.seen = lease.map(|lease| (lease, Instant::now()));
        }
        Ok(())
    }

    async fn try_to_claim(&mut self) -> Result<bool, Error> {
        self.read().await?;
        let spec = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": DURATION_SECONDS,
            "renewTime": format!("{:.6}", Timestamp::now()),
        });
        let action = format!("take the Lease {}/{}", self.cluster.namespace, self.name);
        let written = match &self.seen {
            None => {
                let metadata = json!({"name": self.name, "namespace": self.cluster.namespace});
                let lease = json!({"metadata": metadata, "spec": spec});
                self.cluster.create(&action, lease, false).await?
            }
            Some((lease, since)) => {
                let is_held = lease.spec.holder_identity.as_ref().is_some_and(|it| !it.is_empty())
                    && since.elapsed().as_secs() < lease.spec.lease_duration_seconds;
                if is_held && !self.is_ours() {
                    return Ok(false);
                }
                self.cluster.patch(&action, lease, Change::Spec(spec)).await?
            }
        };
        self.seen = written.map(|lease| (lease, Instant::now()));
        Ok(true)
    }
}
