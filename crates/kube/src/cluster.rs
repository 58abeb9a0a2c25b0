//! Requests to the API server. Every write passes here, and so does a dry run.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Client, Config, Resource};
use parking_lot::Mutex;
use railsight_model::{Period, text};
use serde_json::{Value, json};

use crate::error::Error;
use crate::objects::{Kind, Object, Pod, PodSpec, time};

const PATIENCE: Period = Period(Duration::from_secs(20));
/// Of a condition or an Event.
const LONGEST_MESSAGE: usize = 1000;
const MAX_REHEARSED: usize = 100_000;

pub(crate) struct Cluster {
    client: Client,
    pub namespace: String,
    /// In a dry run: what has been logged.
    rehearsed: Option<Mutex<HashSet<String>>>,
}

pub(crate) enum Change {
    /// A merge patch, refused if the object has changed since it was read.
    IfUnchanged(Value),
    Merge(Value),
    /// A merge patch of the status.
    Status(Value),
    /// Sets one condition, and leaves the others.
    Condition(Value),
    /// A whole `spec`, refused if the object has changed since it was read.
    Spec(Value),
}

pub(crate) struct Notice {
    /// Two of one name are one Event, also across a restart. Default: a new name.
    pub name: Option<String>,
    pub about: Value,
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

impl Cluster {
    pub(crate) async fn find(namespace: Option<String>, dry_run: bool) -> Result<Self, Error> {
        let _already_installed = railsight_api::tls_provider().install_default();
        let mut config =
            Config::infer().await.map_err(|it| Error::NoCluster(text::root_cause(&it)))?;
        config.proxy_url = None;
        // Our rounds are the retries, and they look again before they write.
        config.default_retry = false;
        let namespace = namespace.unwrap_or_else(|| config.default_namespace.clone());
        let client =
            Client::try_from(config).map_err(|it| Error::NoCluster(text::root_cause(&it)))?;
        Ok(Self { client, namespace, rehearsed: dry_run.then(Mutex::default) })
    }

    /// Without a namespace: all of them, or a kind that has none.
    pub(crate) fn api<K: Kind>(&self, namespace: Option<&str>) -> Api<Object<K>> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &()),
            None => Api::all_with(self.client.clone(), &()),
        }
    }

    pub(crate) async fn get<K: Kind>(
        &self,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Object<K>>, Error> {
        ask(&format!("read {} {name}", K::KIND), self.api(namespace).get_opt(name)).await
    }

    pub(crate) async fn list<K: Kind>(
        &self,
        namespace: &str,
        labels: Option<&str>,
    ) -> Result<Vec<Object<K>>, Error> {
        let params = ListParams { label_selector: labels.map(Into::into), ..ListParams::default() };
        let action = format!("list the {} of {namespace}", K::PLURAL);
        Ok(ask(&action, self.api(Some(namespace)).list(&params)).await?.items)
    }

    /// Those that ended well, which the gate's copy of the Pods leaves out.
    pub(crate) async fn succeeded_pods(&self, namespace: &str) -> Result<Vec<Pod>, Error> {
        let params = ListParams::default().fields("status.phase=Succeeded");
        let action = format!("list the pods of {namespace}");
        Ok(ask(&action, self.api::<PodSpec>(Some(namespace)).list(&params)).await?.items)
    }

    /// `action` is for the log, and follows `cannot` or `would`. None in a dry run.
    pub(crate) async fn patch<K: Kind>(
        &self,
        action: &str,
        object: &Object<K>,
        change: Change,
    ) -> Result<Option<Object<K>>, Error> {
        let (api, name, params) =
            (self.api(object.namespace()), object.name(), PatchParams::default());
        self.write(action, async {
            match change {
                Change::IfUnchanged(mut patch) => {
                    patch["metadata"]["resourceVersion"] = json!(object.metadata.resource_version);
                    api.patch(name, &params, &Patch::Merge(patch)).await
                }
                Change::Spec(spec) => {
                    let mut whole = json!({"metadata": object.metadata, "spec": spec});
                    let request = Self::request::<K>(&mut whole);
                    let request =
                        request.replace(name, &PostParams::default(), whole.to_string().into());
                    self.client.request(request.map_err(kube::Error::BuildRequest)?).await
                }
                Change::Merge(patch) => api.patch(name, &params, &Patch::Merge(patch)).await,
                Change::Status(status) => {
                    api.patch_status(name, &params, &Patch::Merge(json!({"status": status}))).await
                }
                Change::Condition(condition) => {
                    let patch = json!({"status": {"conditions": [condition]}});
                    api.patch_status(name, &params, &Patch::Strategic(patch)).await
                }
            }
        })
        .await
    }

    /// `object` needs no `apiVersion` or `kind`. With `only_try`, it is checked and not stored.
    pub(crate) async fn create<K: Kind>(
        &self,
        action: &str,
        mut object: Value,
        only_try: bool,
    ) -> Result<Option<Object<K>>, Error> {
        let params = PostParams { dry_run: only_try, ..PostParams::default() };
        let request = Self::request::<K>(&mut object).create(&params, object.to_string().into());
        self.write(action, async {
            self.client.request(request.map_err(kube::Error::BuildRequest)?).await
        })
        .await
    }

    /// Gives `object` its type.
    fn request<K: Kind>(object: &mut Value) -> kube::core::Request {
        object["apiVersion"] = Object::<K>::api_version(&()).into();
        object["kind"] = K::KIND.into();
        kube::core::Request::new(Object::<K>::url_path(
            &(),
            object["metadata"]["namespace"].as_str(),
        ))
    }

    /// At once, and not another that has taken its name.
    pub(crate) async fn delete<K: Kind>(
        &self,
        action: &str,
        object: &Object<K>,
    ) -> Result<(), Error> {
        let same = Preconditions { uid: object.metadata.uid.clone(), resource_version: None };
        let params = DeleteParams::default().preconditions(same).grace_period(0);
        let api = self.api::<K>(object.namespace());
        self.write(action, api.delete(object.name(), &params)).await.map(drop)
    }

    pub(crate) async fn tell(&self, notice: Notice) -> Result<(), Error> {
        let Notice { name, about, is_warning, reason, message } = notice;
        // That is where the Events of Nodes must be.
        let namespace = about["namespace"].as_str().unwrap_or("default");
        let (now, subject) = (time(Timestamp::now()), about["name"].as_str().unwrap_or_default());
        let action = format!("post the Event {reason} for {subject}");
        let event = json!({
            "metadata": {"namespace": namespace, "name": name, "generateName": "railsight."},
            "involvedObject": about,
            "type": if is_warning { "Warning" } else { "Normal" },
            "reason": reason, "message": clip(&message),
            "source": {"component": "railsight"}, "reportingComponent": "railsight",
            "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        });
        match self.create::<Event>(&action, event, false).await {
            Err(error) if !error.is_overtaken() => Err(error),
            _ => Ok(()),
        }
    }

    async fn write<T>(
        &self,
        action: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<Option<T>, Error> {
        if let Some(rehearsed) = &self.rehearsed {
            let mut rehearsed = rehearsed.lock();
            if rehearsed.len() == MAX_REHEARSED {
                rehearsed.clear();
            }
            if rehearsed.insert(action.into()) {
                tracing::info!("would {action}");
            }
            return Ok(None);
        }
        let answer = ask(action, request).await?;
        tracing::debug!("did {action}");
        Ok(Some(answer))
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.rehearsed.is_some()
    }
}

crate::objects::parts! { Event {} }

impl Kind for Event {
    const KIND: &str = "Event";
    const PLURAL: &str = "events";
    type Status = Value;
}

async fn ask<T>(action: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    match tokio::time::timeout(PATIENCE.0, request).await {
        Ok(answer) => answer.map_err(|error| Error::of(action, &error)),
        Err(_) => {
            Err(Error::Unanswered { action: action.into(), cause: format!("{PATIENCE} passed") })
        }
    }
}

/// Fit for `kubectl describe`.
pub(crate) fn clip(message: &str) -> String {
    let message = text::printable(message);
    match message.floor_char_boundary(LONGEST_MESSAGE) {
        end if end < message.len() => format!("{}…", &message[..end]),
        _ => message.into(),
    }
}
