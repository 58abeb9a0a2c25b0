//! What a request asks of an MTU, a rate and a packet lifetime, and the best values that grant it.

use railsight_model::ib::{Lifetime, Mtu, RateCode};
use railsight_wire::mad::Status;
use railsight_wire::mad::sa::{Components, MemberRecord, PathRecord, Selector};

use super::reach::Capacity;
use super::request::Query;

#[derive(Clone, Copy)]
struct Wish<T>(Option<(Selector, T)>);

impl<T: Ord + Copy> Wish<T> {
    /// A value without a selector is meant exactly. `decode` refuses codes that stand for nothing.
    fn new<C>(
        selector: Option<Selector>,
        code: Option<C>,
        decode: fn(C) -> Option<T>,
    ) -> Result<Self, Status> {
        let selector = selector.unwrap_or(Selector::EXACTLY);
        let Some(code) = code.filter(|_| selector != Selector::BEST) else { return Ok(Self(None)) };
        Ok(Self(Some((selector, decode(code).ok_or(Status::REQUEST_INVALID)?))))
    }

    fn allows(self, value: T) -> bool {
        self.0.is_none_or(|(selector, bound)| match selector {
            Selector::ABOVE => value > bound,
            Selector::BELOW => value < bound,
            _ => value == bound,
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Wishes {
    mtu: Wish<Mtu>,
    /// Rate codes are not in order of speed.
    megabits: Wish<u32>,
    lifetime: Wish<Lifetime>,
}

#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub mtu: Mtu,
    pub rate: RateCode,
    pub lifetime: Lifetime,
}

impl Wishes {
    /// The best terms within `capacity`. A lifetime may be overstated, but never understated.
    pub(super) fn grant(self, capacity: Capacity, lifetime: Lifetime) -> Option<Terms> {
        let mut mtus = (1..=capacity.mtu.code()).rev().filter_map(Mtu::new);
        let rates = RateCode::all().filter(|rate| rate.megabits() <= capacity.megabits);
        let rates = rates.filter(|rate| self.megabits.allows(rate.megabits()));
        Some(Terms {
            mtu: mtus.find(|&mtu| self.mtu.allows(mtu))?,
            rate: rates.max_by_key(|rate| rate.megabits())?,
            lifetime: (lifetime.0..64).map(Lifetime).find(|&time| self.lifetime.allows(time))?,
        })
    }

    pub(super) fn allow(self, terms: Terms) -> bool {
        self.mtu.allows(terms.mtu)
            && self.megabits.allows(terms.rate.megabits())
            && self.lifetime.allows(terms.lifetime)
    }
}

/// Paths and groups state their terms alike, in different places.
macro_rules! terms_in {
    ($record:ident, $components:ident, $read:ident, $write:ident) => {
        impl Wishes {
            /// The components in which they are stated.
            pub(super) fn $components() -> Components {
                $record::MTU_SELECTOR
                    | $record::MTU
                    | $record::RATE_SELECTOR
                    | $record::RATE
                    | $record::LIFETIME_SELECTOR
                    | $record::LIFETIME
            }

            pub(super) fn $read(query: &Query<$record>) -> Result<Self, Status> {
                Ok(Self {
                    mtu: Wish::new(
                        query.given($record::MTU_SELECTOR, $record::mtu_selector),
                        query.given($record::MTU, $record::mtu),
                        Mtu::new,
                    )?,
                    megabits: Wish::new(
                        query.given($record::RATE_SELECTOR, $record::rate_selector),
                        query.given($record::RATE, $record::rate),
                        |code| RateCode::new(code).map(RateCode::megabits),
                    )?,
                    lifetime: Wish::new(
                        query.given($record::LIFETIME_SELECTOR, $record::lifetime_selector),
                        query.given($record::LIFETIME, $record::lifetime),
                        Some,
                    )?,
                })
            }
        }

        impl Terms {
            pub(super) fn $write(self, record: &mut $record) {
                record.set_mtu_selector(Selector::EXACTLY).set_mtu(self.mtu.code());
                record.set_rate_selector(Selector::EXACTLY).set_rate(self.rate.code());
                record.set_lifetime_selector(Selector::EXACTLY).set_lifetime(self.lifetime);
            }
        }
    };
}
terms_in!(PathRecord, path_components, for_path, write_to_path);
terms_in!(MemberRecord, group_components, for_group, write_to_group);
