//! The secrets that agents share.

use parking_lot::RwLock;
use railsight_api::Secret;
use railsight_model::NodeName;
use railsight_wire::echo::Tag;
use ring::hmac;

#[derive(Clone)]
pub(crate) struct Key(hmac::Key);

impl Key {
    pub(crate) fn new(secret: &Secret) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes()))
    }

    /// `purpose` keeps a proof made for one use from serving another.
    pub(crate) fn sign(&self, purpose: &str, message: &[u8]) -> Vec<u8> {
        hmac::sign(&self.0, &signed(purpose, message)).as_ref().to_vec()
    }

    pub(crate) fn verify(&self, purpose: &str, message: &[u8], proof: &[u8]) -> bool {
        hmac::verify(&self.0, &signed(purpose, message), proof).is_ok()
    }

    /// What UDP probes to `target` carry. Naming the target keeps another agent that has since taken
    /// its address from answering for it.
    pub(crate) fn echo_tag(&self, target: &NodeName) -> Tag {
        let proof = self.sign("echo", target.as_str().as_bytes());
        std::array::from_fn(|at| proof[at])
    }
}

fn signed(purpose: &str, message: &[u8]) -> Vec<u8> {
    [b"railsight ", purpose.as_bytes(), b"\0", message].concat()
}

/// The keys that open this agent: the cluster's, which the server hands out, and its own token, so
/// that `railsight ping` works while no server does.
pub(crate) struct Keys {
    node: NodeName,
    cluster: RwLock<Option<(Key, Tag)>>,
    token: Option<(Key, Tag)>,
}

impl Keys {
    pub(crate) fn new(node: &NodeName, token: Option<Secret>) -> Self {
        Self {
            node: node.clone(),
            cluster: RwLock::default(),
            token: token.map(|token| with_tag(&token, node)),
        }
    }

    pub(crate) fn set_cluster_key(&self, secret: &Secret) {
        *self.cluster.write() = Some(with_tag(secret, &self.node));
    }

    pub(crate) fn cluster_key(&self) -> Option<Key> {
        self.cluster.read().as_ref().map(|(key, _)| key.clone())
    }

    pub(crate) fn find(&self, fits: impl Fn(&Key) -> bool) -> Option<Key> {
        self.cluster
            .read()
            .iter()
            .chain(&self.token)
            .map(|(key, _)| key)
            .find(|key| fits(key))
            .cloned()
    }

    pub(crate) fn accepts_echo(&self, offered: &Tag) -> bool {
        // As one number, the comparison takes the same time wherever the tags differ.
        let number = |tag: &Tag| u128::from_ne_bytes(*tag);
        self.cluster.read().iter().chain(&self.token).any(|(_, tag)| number(tag) == number(offered))
    }
}

fn with_tag(secret: &Secret, node: &NodeName) -> (Key, Tag) {
    let key = Key::new(secret);
    let tag = key.echo_tag(node);
    (key, tag)
}
