//! A copy of all objects of one kind: listed once, then watched.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use kube::runtime::watcher::{self, Event};
use parking_lot::Mutex;
use railsight_model::text::root_cause;
use tokio::sync::Notify;

use crate::cluster::{Change, Cluster};
use crate::error::{Complaint, Error};
use crate::objects::{Kind, Object};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// By `NAME` or `NAMESPACE/NAME`.
pub(crate) type Objects<K> = BTreeMap<String, Arc<Object<K>>>;

pub(crate) struct Mirror<'a, K: Kind> {
    cluster: &'a Cluster,
    /// None while the copy cannot be trusted.
    objects: Mutex<Option<Objects<K>>>,
    doubted: Notify,
}

impl<'a, K: Kind> Mirror<'a, K> {
    pub(crate) fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, objects: Mutex::new(None), doubted: Notify::new() }
    }

    pub(crate) fn snapshot(&self) -> Option<Objects<K>> {
        self.objects.lock().clone()
    }

    /// The copy shows the change at once, so that no round decides by what was before it.
    pub(crate) async fn patch(
        &self,
        action: &str,
        object: &Object<K>,
        change: Change,
    ) -> Result<Object<K>, Error> {
        let written = self.cluster.patch(action, object, change).await;
        let mut objects = self.objects.lock();
        match (&written, objects.as_mut()) {
            // One that is absent has been deleted meanwhile.
            (Ok(Some(new)), Some(objects)) if objects.contains_key(&new.to_string()) => {
                keep(objects, new.clone());
            }
            // A list that is under way may be older than the write. And without an answer, only a
            // new list tells whether it was made.
            (Ok(Some(_)), None) | (Err(Error::Unanswered { .. }), _) => {
                *objects = None;
                self.doubted.notify_one();
            }
            _ => {}
        }
        Ok(written?.unwrap_or_else(|| object.clone()))
    }

    /// Never returns. `fields` is a field selector.
    pub(crate) async fn follow(&self, fields: &str) {
        let (mut complaint, mut pause) = (Complaint::default(), FIRST_PAUSE);
        loop {
            let error = tokio::select! {
                biased;
                () = self.doubted.notified() => None,
                error = self.watch(fields) => error,
            };
            if self.objects.lock().take().is_some() {
                (complaint, pause) = (Complaint::default(), FIRST_PAUSE);
            }
            if let Some(error) = error {
                complaint.note::<()>(Err(error));
                tokio::time::sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }

    async fn watch(&self, fields: &str) -> Option<Error> {
        let config = watcher::Config::default().fields(fields);
        let mut events = pin!(watcher::watcher(self.cluster.api::<K>(None), config));
        let mut listed = Objects::new();
        loop {
            let event = match events.next().await? {
                Ok(event) => event,
                Err(error) => return explain::<K>(&error),
            };
            let mut objects = self.objects.lock();
            match (event, objects.as_mut()) {
                (Event::Init, _) => *objects = None,
                (Event::InitApply(object), _) => keep(&mut listed, object),
                (Event::InitDone, _) => *objects = Some(std::mem::take(&mut listed)),
                (Event::Apply(object), Some(objects)) => keep(objects, object),
                (Event::Delete(object), Some(objects)) => drop(objects.remove(&object.to_string())),
                (_, None) => {}
            }
        }
    }
}

/// None for a watch that has merely fallen behind.
fn explain<K: Kind>(error: &watcher::Error) -> Option<Error> {
    let action = format!("watch {}", K::PLURAL);
    match error {
        watcher::Error::WatchError(status) if status.code == 410 => None,
        watcher::Error::InitialListFailed(kube::Error::Api(status)) if status.code == 404 => {
            Some(Error::Refused { action, code: 404, message: "their CRD is not installed".into() })
        }
        watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error) => {
            Some(Error::of(&action, error))
        }
        other => Some(Error::Unanswered { action, cause: root_cause(other) }),
    }
}

fn keep<K: Kind>(objects: &mut Objects<K>, mut object: Object<K>) {
    let version = |it: &Object<K>| it.metadata.resource_version.as_ref()?.parse::<u128>().ok();
    let key = object.to_string();
    let known = objects.get(&key).and_then(|known| version(known));
    if known.zip(version(&object)).is_some_and(|(known, new)| known > new) {
        return;
    }
    object.metadata.managed_fields = None;
    if let Some(annotations) = &mut object.metadata.annotations {
        annotations.retain(|key, _| key.starts_with(crate::gate::PREFIX));
    }
    objects.insert(key, Arc::new(object));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::objects::Node;

    #[test]
    fn a_late_event_does_not_undo_our_own_write() {
        let mut objects = Objects::new();
        for version in ["9", "11", "10"] {
            let node = json!({"metadata": {"name": "a", "resourceVersion": version}});
            keep(&mut objects, serde_json::from_value::<Node>(node).unwrap());
        }
        assert_eq!(objects["a"].metadata.resource_version.as_deref(), Some("11"));
    }
}
