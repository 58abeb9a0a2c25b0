//! What the controller is to do.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use railsight_api::TokenSource;
use railsight_model::{Period, Problem, text};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tainting {
    Off,
    DryRun,
    On,
}

#[derive(Debug)]
pub struct Settings {
    pub listen: SocketAddr,
    /// Of the Lease and the reservations. Default: that of the credentials.
    pub namespace: Option<String>,
    pub lease: String,
    pub interval: Period,
    /// Log every write, and make none.
    pub dry_run: bool,
    pub unifabric: bool,
    pub unifabric_groups: bool,
    /// Narrowest first.
    pub topology_labels: Vec<String>,
    pub conditions: bool,
    pub taint: Tainting,
    pub max_tainted: usize,
    pub gate: bool,
    pub gpu_resource: String,
    pub reservations: Option<Reservations>,
}

#[derive(Clone)]
pub struct Reservations {
    pub image: String,
    pub priority_class: String,
    /// The agents' token, with which they sign their requests.
    pub token: TokenSource,
    pub duration: Period,
}

impl std::fmt::Debug for Reservations {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reservations")
            .field("image", &self.image)
            .field("priority_class", &self.priority_class)
            .field("duration", &self.duration)
            .finish_non_exhaustive()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::UNSPECIFIED, crate::DEFAULT_PORT).into(),
            namespace: None,
            lease: "railsight".into(),
            interval: Period::from_secs(5),
            dry_run: false,
            unifabric: false,
            unifabric_groups: false,
            topology_labels: Vec::new(),
            conditions: true,
            taint: Tainting::Off,
            max_tainted: 2,
            gate: true,
            gpu_resource: "nvidia.com/gpu".into(),
            reservations: None,
        }
    }
}

impl Settings {
    pub fn check(&self) -> Result<(), Problem> {
        let bad = |key: &str, value: &str, cure: &str| {
            Err(Problem::new(format!("kube.{key} cannot be `{}`", text::excerpt(value)), cure))
        };
        let labels = &self.topology_labels;
        for (index, key) in labels.iter().enumerate() {
            if !is_key(key) {
                return bad("topology_labels", key, "Give label keys such as example.com/leaf.");
            }
            if labels[..index].contains(key) || key == "kubernetes.io/hostname" {
                return bad("topology_labels", key, "Give each tier of switches a key of its own.");
            }
        }
        if !is_key(&self.gpu_resource) {
            return bad("gpu_resource", &self.gpu_resource, "Give a name such as amd.com/gpu.");
        }
        for (key, name) in [("lease", Some(&self.lease)), ("namespace", self.namespace.as_ref())] {
            if let Some(name) = name.filter(|name| !is_object_name(name)) {
                return bad(key, name, "Use lower-case letters, digits and `-`.");
            }
        }
        if !(Duration::from_millis(100)..=Duration::from_secs(600)).contains(&self.interval.0) {
            return bad("interval", &self.interval.to_string(), "Give 100ms to 10m.");
        }
        match self.reservations.as_ref().map(|it| it.duration) {
            Some(time) if !(1..=86_400).contains(&time.0.as_secs()) => {
                bad("reserve_for", &time.to_string(), "Give 1s to 1d.")
            }
            _ => Ok(()),
        }
    }
}

fn is_word(text: &str, longest: usize, allowed: fn(char) -> bool) -> bool {
    let is_edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
        && text.chars().all(allowed)
}

pub(crate) fn is_object_name(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    text.len() <= 253 && text.split('.').all(|part| is_word(part, 253, allowed))
}

fn is_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(a, b)| (Some(a), b));
    prefix.is_none_or(is_object_name)
        && is_word(name, 63, |c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn label_keys_are_held_to_the_rules_of_kubernetes() {
        let check = |keys: &[&str]| {
            let topology_labels = keys.iter().map(ToString::to_string).collect();
            Settings { topology_labels, ..Settings::default() }.check()
        };
        check(&["leaf", "network.example.com/Tier_1"]).unwrap();
        let long = "x".repeat(64);
        for bad in ["", "a/b/c", "Upper.com/x", "/x", "x-", "a b", "kubernetes.io/hostname", &long]
        {
            assert!(check(&[bad]).is_err(), "{bad}");
        }
        check(&["leaf", "leaf"]).unwrap_err();
    }
}
