//! One of several servers on PostgreSQL. Whichever holds the lock does all the work, and the
//! others pass their requests on to it.

mod pinning;
mod relay;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use jiff::Timestamp;
use railsight_api::ServerUrl;
use railsight_model::{Event, EventKind};
use railsight_store::{Change, Election, Leader, PostgresUrl, Standing, Store, StoreError};
use tokio::time::sleep;

pub(crate) use self::pinning::fingerprint;
pub(crate) use self::relay::{FORWARDED, Relay};
use crate::front::{Answerer, Front};
use crate::keeper::Keeper;
use crate::listener::Listener;
use crate::{Policy, ServerError};

const STAND_EVERY: Duration = Duration::from_millis(250);
/// Long enough for another replica to try.
const TROUBLE_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct ReplicaSettings {
    pub database: PostgresUrl,
    /// Where the other replicas reach this one. None: where it listens.
    pub peer_url: Option<ServerUrl>,
    /// Stands in there for "every address".
    pub own_address: Option<IpAddr>,
}

pub(crate) struct Replica {
    pub election: Election,
    own: Leader,
}

impl Replica {
    pub(crate) async fn join(
        settings: &ReplicaSettings,
        listener: &Listener,
    ) -> Result<Self, ServerError> {
        let scheme = if listener.has_tls() { "https" } else { "http" };
        let url = settings.peer_url.as_ref().map_or_else(
            || format!("{scheme}://{}", reachable(listener.address(), settings.own_address)),
            ToString::to_string,
        );
        if !url.starts_with(&format!("{scheme}://")) {
            return Err(ServerError::PeerScheme(scheme));
        }
        let election = Election::join(&settings.database).await?;
        tracing::info!("sharing {}; other replicas reach this one at {url}", settings.database);
        Ok(Self { election, own: Leader { url, certificate: listener.fingerprint() } })
    }

    /// Follows, through any outage of the database, until it is this server's turn.
    pub(crate) async fn await_turn(
        &mut self,
        front: &Front,
        policy: &Policy,
    ) -> Result<Keeper, StoreError> {
        let mut complaint = None;
        loop {
            sleep(STAND_EVERY).await;
            match self.stand(front, policy).await {
                Ok(Some(keeper)) => return Ok(keeper),
                Ok(None) => complaint = None,
                Err(error) if error.is_lasting() => return Err(error),
                Err(error) => {
                    front.turn_to(Answerer::Nobody);
                    let error = error.to_string();
                    if complaint.as_ref() != Some(&error) {
                        tracing::warn!("{error}. This server answers 503, and goes on trying");
                    }
                    complaint = Some(error);
                    sleep(TROUBLE_PAUSE).await;
                }
            }
        }
    }

    /// Tries once to lead, or else turns `front` to whoever does.
    pub(crate) async fn stand(
        &mut self,
        front: &Front,
        policy: &Policy,
    ) -> Result<Option<Keeper>, StoreError> {
        match self.election.stand().await? {
            Standing::Waits => front.turn_to(Answerer::Nobody),
            Standing::Follows(leader) => {
                if front.relay().is_none_or(|relay| *relay.leader() != leader) {
                    tracing::info!("following {}", leader.url);
                    front.turn_to(Answerer::Leader(Relay::to(leader).into()));
                }
            }
            Standing::Leads(store) => {
                front.turn_to(Answerer::Nobody);
                let keeper = self.take_over(&store, policy.clone()).await;
                if keeper.is_err() {
                    store.close().await;
                }
                return keeper.map(Some);
            }
        }
        Ok(None)
    }

    async fn take_over(&self, store: &Store, policy: Policy) -> Result<Keeper, StoreError> {
        let began = std::time::Instant::now();
        let keeper = Keeper::restore(store.clone(), policy).await?;
        let summary = format!("the replica at {} leads", self.own.url);
        let event = Event::new(Timestamp::now(), EventKind::ServerStarted, summary);
        store.commit(&[Change::Event(event)]).await?;
        store.announce(&self.own).await?;
        tracing::info!(
            "leading as {}; reading the state took {:.1?}",
            self.own.url,
            began.elapsed()
        );
        Ok(keeper)
    }
}

fn reachable(listen: SocketAddr, own_address: Option<IpAddr>) -> SocketAddr {
    // `::` takes IPv4 too.
    let outward = own_address.filter(|own| own.is_ipv4() || listen.is_ipv6());
    match listen.ip() {
        ip if ip.is_unspecified() => {
            (outward.unwrap_or(Ipv4Addr::LOCALHOST.into()), listen.port()).into()
        }
        _ => listen,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_that_listens_everywhere_names_one_address() {
        let named = |listen: &str, own: &str| {
            reachable(listen.parse().unwrap(), own.parse().ok()).to_string()
        };
        assert_eq!(named("0.0.0.0:5028", "192.0.2.7"), "192.0.2.7:5028");
        assert_eq!(named("[::]:5028", "2001:db8::7"), "[2001:db8::7]:5028");
        assert_eq!(named("0.0.0.0:5028", "2001:db8::7"), "127.0.0.1:5028");
        assert_eq!(named("192.0.2.9:81", "192.0.2.7"), "192.0.2.9:81");
    }
}
