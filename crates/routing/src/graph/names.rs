//! Switches, links and LIDs as the graph names them.

use std::ops::{Index, IndexMut};

use railsight_model::Lid;
use railsight_model::ib::{LidRange, PortNumber};

macro_rules! index {
    ($(#[$meta:meta])* $name:ident($raw:ty)) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) struct $name(pub(super) $raw);

        impl $name {
            pub(crate) fn new(index: usize) -> Self {
                Self(index as $raw)
            }

            pub(crate) fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl<T> Index<$name> for Vec<T> {
            type Output = T;

            fn index(&self, at: $name) -> &T {
                &self[at.index()]
            }
        }

        impl<T> IndexMut<$name> for Vec<T> {
            fn index_mut(&mut self, at: $name) -> &mut T {
                &mut self[at.index()]
            }
        }
    };
}

index!(Switch(u16));
index!(
    /// A switch's port as a way out: one direction of its cable, if it has one.
    Link(u32)
);

impl Switch {
    /// The far end of a port that leads to no switch. It has index 0 in everything kept by switch.
    pub(crate) const NOWHERE: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ends {
    pub near: Switch,
    pub far: Switch,
    pub port: PortNumber,
    pub far_port: PortNumber,
}

/// A LID, and the switch port that delivers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub lid: Lid,
    pub range: LidRange,
    pub switch: Switch,
    pub port: PortNumber,
}

impl Target {
    /// Routers count as adapters throughout.
    pub(crate) fn is_adapter(&self) -> bool {
        self.port != PortNumber::MANAGEMENT
    }

    /// Which of its port's LIDs this is.
    pub(crate) fn offset(&self) -> usize {
        self.lid.index() - self.range.base().index()
    }
}
