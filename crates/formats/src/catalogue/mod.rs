//! Every family of metrics, apart from the counters of [Ethernet ports](crate::port_series).
//!
//! A [`Family`] cannot be made outside this crate, so a daemon exports only what is declared here.
//! The tables in `docs/metrics.md` are generated from these declarations.

use crate::exposition::Family;

/// The families of one table in the manual.
#[derive(Debug)]
pub struct Group {
    pub name: &'static str,
    pub families: &'static [&'static Family],
}

/// A family's doc comment is its help. It has its group's labels, and then its own.
macro_rules! families {
    ($($group:literal with $shared:literal {
        $($(#[doc = $help:literal])+ $id:ident: $kind:ident = $name:literal $(with $own:literal)?;)+
    })+) => {
        use std::borrow::Cow;

        use super::Group;
        use crate::exposition::{Family, Kind};

        pub(super) const GROUPS: &[Group] = &[$(Group { name: $group, families: &[$($id),+] }),+];

        $($(
            $(#[doc = $help])+
            pub const $id: &Family = &Family {
                name: Cow::Borrowed($name),
                kind: Kind::$kind,
                labels: concat!($shared $(, " ", $own)?),
                help: Cow::Borrowed(concat!($($help),+).trim_ascii_start()),
            };
        )+)+
    };
}

mod agent;
mod server;
mod sm;

pub use agent::*;
pub use server::*;
pub use sm::*;

pub fn groups() -> impl Iterator<Item = &'static Group> {
    [agent::GROUPS, server::GROUPS, sm::GROUPS].into_iter().flatten()
}
