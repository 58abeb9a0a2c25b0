//! The calls on one connection, which write what they hear into the session's state.

use std::error::Error as _;
use std::pin::Pin;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio_stream::StreamExt;
use tonic::client::Grpc;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Extensions, Request, Status};
use tonic_prost::ProstCodec;

use super::decode::apply;
use super::proto::{self, Path, PathElem, SubscribeRequest, SubscribeResponse};
use super::{State, key};
use crate::secret::Secret;
use crate::settings::Address;
use crate::tls::{Tls, explain};
use crate::vendor::{Encoding, GnmiPath};
use crate::watch::{CONNECT_TIMEOUT, Refusals};
use crate::{Switch, SwitchError};

const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// SONiC refuses a table while it is empty, so a refusal is not for ever.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Subscriber {
    channel: Channel,
    metadata: MetadataMap,
    password: Option<Secret>,
    address: Address,
    encoding: Encoding,
    interval: Duration,
    state: watch::Sender<State>,
    refusals: Refusals,
}

/// How a call ended.
enum End {
    Refused(String),
    Failed(SwitchError),
}

impl Subscriber {
    pub(super) async fn connect(
        switch: &Switch,
        tls: Option<&Tls>,
        login: Option<(String, Secret)>,
        interval: Duration,
        state: watch::Sender<State>,
        refusals: Refusals,
    ) -> Result<Self, SwitchError> {
        Ok(Self {
            metadata: metadata(login.as_ref())?,
            password: login.map(|(_, password)| password),
            channel: channel(&switch.address, tls).await?,
            address: switch.address.clone(),
            encoding: switch.dialect.encoding.unwrap_or(Encoding::JsonIetf),
            interval,
            state,
            refusals,
        })
    }

    /// One bad path fails a whole call, and switches allow few calls. So a refused call is split in
    /// two, until the path to blame stands alone.
    pub(super) fn follow<'a>(
        &'a self,
        paths: &'a [GnmiPath],
    ) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>> {
        Box::pin(async move {
            loop {
                match (self.call_in_any_encoding(paths).await, paths) {
                    (End::Failed(error), _) => {
                        return self.state.send_modify(|it| it.failure = Some(error));
                    }
                    (End::Refused(why), [path]) => {
                        self.refusals.note(&path.text, &why);
                        self.answered(paths, Some(why));
                        tokio::time::sleep(ASK_AGAIN_AFTER).await;
                    }
                    (End::Refused(_), _) => {
                        let (first, second) = paths.split_at(paths.len() / 2);
                        tokio::join!(self.follow(first), self.follow(second));
                        return;
                    }
                }
            }
        })
    }

    async fn call_in_any_encoding(&self, paths: &[GnmiPath]) -> End {
        let mut end = self.call(paths, self.encoding).await;
        for &other in Encoding::ALL.iter().filter(|&&other| other != self.encoding) {
            if matches!(&end, End::Refused(why) if why.to_lowercase().contains("encoding")) {
                end = self.call(paths, other).await;
            }
        }
        end
    }

    async fn call(&self, paths: &[GnmiPath], encoding: Encoding) -> End {
        match self.receive(paths, encoding).await {
            Ok(end) => end,
            Err(status) => self.judge(&status),
        }
    }

    async fn receive(&self, paths: &[GnmiPath], encoding: Encoding) -> Result<End, Status> {
        let mut grpc = Grpc::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
        // Some switches take the end of our side for the end of the subscription.
        let messages =
            tokio_stream::once(self.request(paths, encoding)).chain(tokio_stream::pending());
        let request = Request::from_parts(self.metadata.clone(), Extensions::default(), messages);
        let method = proto::SUBSCRIBE.parse().map_err(|_| Status::internal("bad method"))?;
        let codec = ProstCodec::<SubscribeRequest, SubscribeResponse>::default();
        let mut responses = grpc.streaming(request, method, codec).await?.into_inner();
        while let Some(response) = responses.message().await? {
            if let Some(error) = response.error {
                return Err(Status::new(Code::from_i32(error.code.cast_signed()), error.message));
            } else if response.sync_response {
                self.answered(paths, None);
            } else if let Some(notification) = response.update {
                let (heard, mut outcome) = (Instant::now(), Ok(()));
                self.state.send_modify(|State { clock, facts, .. }| {
                    outcome = apply(notification, heard, clock, facts);
                });
                if let Err(error) = outcome {
                    return Ok(End::Failed(error));
                }
            }
        }
        Ok(End::Refused("it ended the subscription".into()))
    }

    fn answered(&self, paths: &[GnmiPath], refusal: Option<String>) {
        let answers = paths.iter().map(|path| (key(path), refusal.clone()));
        self.state.send_modify(|state| state.answered.extend(answers));
    }

    fn judge(&self, status: &Status) -> End {
        let (address, code) = (&self.address, status.code());
        let said = if status.message().is_empty() { code.description() } else { status.message() };
        let said = self.password.as_ref().map_or(said.into(), |password| password.hide_in(said));
        End::Failed(match code {
            // Only a failure on our side has a source.
            _ if status.source().is_some() => explain(address, status),
            // Its words may quote the password, escaped in some way.
            Code::Unauthenticated => SwitchError::wrong_password(address),
            Code::Unavailable | Code::Cancelled => SwitchError::new(
                format!("{address} broke off the subscription ({said})"),
                "check its telemetry service",
            ),
            _ => return End::Refused(said),
        })
    }

    fn request(&self, paths: &[GnmiPath], encoding: Encoding) -> SubscribeRequest {
        let subscription = paths.iter().map(|path| {
            let elem = path.elements.iter().map(|element| PathElem {
                name: element.name.clone(),
                key: element.keys.iter().cloned().collect(),
            });
            let (origin, elem) = (path.origin.clone(), elem.collect());
            proto::Subscription {
                path: Some(Path { origin, elem, target: String::new() }),
                mode: proto::MODE_SAMPLE,
                sample_interval: self.interval.as_nanos().try_into().unwrap_or(u64::MAX),
            }
        });
        let target = paths.first().map(|path| path.target.clone()).unwrap_or_default();
        let list = proto::SubscriptionList {
            prefix: Some(Path { target, ..Path::default() }),
            subscription: subscription.collect(),
            encoding: match encoding {
                Encoding::Json => proto::ENCODING_JSON,
                Encoding::JsonIetf => proto::ENCODING_JSON_IETF,
                Encoding::Proto => proto::ENCODING_PROTO,
            },
        };
        SubscribeRequest { subscribe: Some(list) }
    }
}

fn metadata(login: Option<&(String, Secret)>) -> Result<MetadataMap, SwitchError> {
    let mut metadata = MetadataMap::new();
    let Some((username, password)) = login else { return Ok(metadata) };
    for (key, text) in [("username", username.as_str()), ("password", password.expose())] {
        let value = AsciiMetadataValue::try_from(text).ok().filter(|_| text.is_ascii());
        let mut value = value.ok_or_else(|| {
            SwitchError::new(format!("gRPC cannot carry this {key}"), "use only ASCII in it")
        })?;
        value.set_sensitive(true);
        metadata.insert(key, value);
    }
    Ok(metadata)
}

async fn channel(address: &Address, tls: Option<&Tls>) -> Result<Channel, SwitchError> {
    let failed = |error: tonic::transport::Error| explain(address, &error);
    let scheme = if tls.is_some() { "https" } else { "http" };
    // gRPC servers hang up on clients that ping often, so TCP has to notice a dead switch.
    let mut endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))
        .map_err(failed)?
        .tcp_keepalive(Some(Duration::from_secs(20)));
    if let Some(tls) = tls {
        let (loaded, name) = (tls.load()?, tls.server_name.as_ref().unwrap_or(&address.host));
        let mut config = ClientTlsConfig::new().domain_name(name).assume_http2(true);
        if let Some((certificate, key)) = loaded.identity {
            config = config.identity(Identity::from_pem(certificate, key));
        }
        endpoint = endpoint.tls_config_with_verifier(config, loaded.verifier).map_err(failed)?;
    }
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, endpoint.connect()).await;
    connected.map_err(|elapsed| explain(address, &elapsed))?.map_err(failed)
}
