//! An Event when a finding opens, changes its kind or severity, or ends.

use std::collections::BTreeMap;

use railsight_model::{Finding, FindingId, text};
use ring::digest::{SHA256, digest};
use serde_json::Value;

use super::condition::{Concerns, reason_of};
use crate::cluster::Notice;
use crate::mirror::Objects;
use crate::objects::NodeSpec;

/// The rest wait for later rounds.
const MOST_IN_A_ROUND: usize = 200;

/// A finding, and the Node that it was told on.
type Topic = (FindingId, Option<String>);

/// With what it was called, or None if it has ended.
pub(super) struct News(Topic, Option<String>);

pub(super) struct Herald {
    /// The object that gets the findings which touch no Node.
    itself: Value,
    told: BTreeMap<Topic, String>,
}

impl Herald {
    pub(super) fn new(itself: Value) -> Self {
        Self { itself, told: BTreeMap::new() }
    }

    pub(super) fn news(
        &self,
        concerns: &Concerns,
        nodes: &Objects<NodeSpec>,
    ) -> Vec<(News, Notice)> {
        let about = |(_, node): &Topic| match node.as_ref().and_then(|node| nodes.get(node)) {
            Some(node) => node.reference(),
            None => self.itself.clone(),
        };
        let mut open = BTreeMap::<Topic, &Finding>::new();
        for (finding, hosts) in &concerns.alarms {
            let touched = hosts.iter().filter(|&&host| nodes.contains_key(host));
            let mut places: Vec<_> = touched.map(|host| Some(host.to_string())).collect();
            if places.is_empty() {
                places.push(None);
            }
            open.extend(places.into_iter().map(|place| ((finding.id, place), *finding)));
        }

        let opened = open.iter().filter_map(|(topic, finding)| {
            let Finding { id, diagnosis, opened_at, .. } = finding;
            let title = format!("{id} {} ({})", diagnosis.kind, diagnosis.severity);
            (self.told.get(topic) != Some(&title)).then(|| {
                let hash = digest(&SHA256, format!("{topic:?} {title} {opened_at}").as_bytes());
                let notice = Notice {
                    name: Some(format!("railsight.{}", text::hex(&hash.as_ref()[..12]))),
                    about: about(topic),
                    is_warning: true,
                    reason: reason_of(finding),
                    message: format!(
                        "{title}: {}. {}",
                        diagnosis.summary.trim_end_matches('.'),
                        diagnosis.action
                    ),
                };
                (News(topic.clone(), Some(title)), notice)
            })
        });
        let ended = self.told.iter().filter(|(topic, _)| !open.contains_key(topic));
        let ended = ended.map(|(topic, title)| {
            let notice = Notice {
                name: None,
                about: about(topic),
                is_warning: false,
                reason: "FindingEnded".into(),
                message: format!("{title} is resolved or silenced"),
            };
            (News(topic.clone(), None), notice)
        });
        opened.chain(ended).take(MOST_IN_A_ROUND).collect()
    }

    pub(super) fn note_told(&mut self, News(topic, title): News) {
        match title {
            Some(title) => self.told.insert(topic, title),
            None => self.told.remove(&topic),
        };
    }
}
