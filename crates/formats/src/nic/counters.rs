//! A port's counters under their drivers' own names, and the series that they make.

use std::collections::BTreeMap;

use railsight_ethernet::{Metric, Priority, Readings, Series, figure};

use super::vocabulary::{TABLES, bits, is_stuck, scale};

/// Where a counter is read. Two places may use one name for different things.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The driver's own, as `ethtool -S` prints them.
    Ethtool,
    /// The pause, PFC and FEC statistics that the kernel defines for all drivers.
    Standard,
    /// `/sys/class/net/NAME/statistics`.
    Interface,
    /// Two folders of an RDMA port.
    PortCounters,
    HwCounters,
}

impl Source {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ethtool => "ethtool",
            Self::Standard => "standard",
            Self::Interface => "interface",
            Self::PortCounters => "counters",
            Self::HwCounters => "hw_counters",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters(BTreeMap<Source, BTreeMap<String, u64>>);

/// A counter that goes into a series.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub source: Source,
    pub name: String,
    pub value: u64,
    /// It wraps after so many.
    pub bits: u32,
    /// How many of the series's unit make one of its own.
    pub scale: u64,
}

impl Counters {
    pub fn add(&mut self, source: Source, counters: impl IntoIterator<Item = (String, u64)>) {
        // `lifespan` says for how long the kernel caches the others.
        for (name, value) in counters.into_iter().filter(|(name, _)| name != "lifespan") {
            self.0.entry(source).or_default().insert(name, value);
        }
    }

    pub fn get(&self, source: Source, name: &str) -> Option<u64> {
        self.0.get(&source)?.get(name).copied()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Source, &str, u64)> {
        self.0.iter().flat_map(|(&source, counters)| {
            counters.iter().map(move |(name, &value)| (source, name.as_str(), value))
        })
    }

    /// Each series that can be known, with the counters that add up to it.
    pub fn terms(&self) -> BTreeMap<Series, Vec<Term>> {
        let mut all = BTreeMap::new();
        let rows = TABLES.into_iter().flatten().filter(|(_, from, _)| self.0.contains_key(from));
        for &(metric, source, sum) in rows {
            let sums = match sum.contains('#') {
                true => Vec::from_iter(Priority::all().map(Some).zip(by_priority(sum, '#'))),
                false => vec![(None, sum.to_owned())],
            };
            for (class, sum) in sums {
                let names = sum.split(" + ").flat_map(|name| by_priority(name, '*'));
                let terms: Vec<_> = names.filter_map(|name| self.term(source, name)).collect();
                if !terms.is_empty() {
                    all.entry(Series { metric, class }).or_insert(terms);
                }
            }
        }
        all
    }

    /// The totals as they stand.
    pub fn readings(&self) -> Readings {
        self.terms().into_iter().map(|(series, terms)| (series, Term::sum(&terms))).collect()
    }

    fn term(&self, source: Source, name: String) -> Option<Term> {
        let value = self.get(source, &name).filter(|&value| !is_stuck(source, &name, value))?;
        Some(Term { source, value, bits: bits(source, &name), scale: scale(source, &name), name })
    }
}

impl Term {
    pub fn sum(terms: &[Self]) -> u64 {
        terms.iter().map(|term| term.value.saturating_mul(term.scale)).fold(0, u64::saturating_add)
    }
}

/// The port's own figure, or failing that the sum of its priorities'.
pub fn total(readings: &Readings, metric: Metric) -> Option<u64> {
    figure(readings, metric, None)
}

/// The figure of each priority that has one.
pub fn shares(readings: &Readings, metric: Metric) -> impl Iterator<Item = (Priority, u64)> {
    Priority::all().filter_map(move |class| Some((class, *readings.get(&metric.of_class(class))?)))
}

/// `pattern` with each priority in place of `mark`, or once if it has none.
fn by_priority(pattern: &str, mark: char) -> impl Iterator<Item = String> {
    let count = if pattern.contains(mark) { usize::MAX } else { 1 };
    Priority::all().take(count).map(move |priority| pattern.replace(mark, &priority.to_string()))
}

/// Whether a driver's counter belongs to one of its rings, of which there is one for each core:
/// `rx12_bytes`, `[3]: tx_discards`, `tx-0.packets`, `rx_queue_7_drops`.
pub fn is_per_queue(name: &str) -> bool {
    let is_numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    let leads = |prefix| name.strip_prefix(prefix).is_some_and(is_numbered);
    let within = |word| name.split_once(word).is_some_and(|(_, rest)| is_numbered(rest));
    ["rx", "tx", "ch", "rx-", "tx-", "[", "qos_tx", "ptp_tx", "ptp_cq"].into_iter().any(leads)
        || ["queue_", "queue-"].into_iter().any(within)
}

#[cfg(test)]
mod tests {
    use super::Source::{Ethtool, HwCounters, Interface, PortCounters};
    use super::*;

    fn series(read: &[(Source, &str, u64)]) -> Vec<String> {
        let mut counters = Counters::default();
        read.iter().for_each(|&(from, name, value)| counters.add(from, [(name.into(), value)]));
        counters.readings().iter().map(|(series, value)| format!("{series}={value}")).collect()
    }

    #[test]
    fn every_maker_says_the_same_in_its_own_words() {
        for (pauses, marks) in [
            ("tx_prio3_pause", "np_ecn_marked_roce_packets"),
            ("tx_pfc_ena_frames_pri3", "rx_ecn_marked_pkts"),
            ("tx_priority_3_xoff.nic", "RxECNMrkd"),
        ] {
            let read = series(&[(Ethtool, pauses, 7), (HwCounters, marks, 9)]);
            assert_eq!(read, ["ce_received=9", "pause_sent=7", "pause_sent/3=7"], "{pauses}");
        }
    }

    #[test]
    fn the_wire_is_preferred_to_the_share_that_rdma_or_the_kernel_sees() {
        let all = [
            (Ethtool, "tx_bytes_phy", 900),
            (PortCounters, "port_xmit_data", 200),
            (Interface, "tx_bytes", 100),
        ];
        let read = [0, 1, 2].map(|best| series(&all[best..]).remove(0));
        assert_eq!(read, ["tx_bytes=900", "tx_bytes=800", "tx_bytes=100"]);
    }

    #[test]
    fn a_stuck_counter_is_unknown_and_costs_only_itself() {
        let read = series(&[
            (PortCounters, "link_downed", 255),
            (PortCounters, "port_xmit_discards", 255),
            (HwCounters, "out_of_sequence", u64::MAX),
            (HwCounters, "packet_seq_err", 2),
        ]);
        assert_eq!(read, ["tx_drops=255", "sequence_errors=2"]);
    }

    #[test]
    fn rings_are_told_from_priorities_and_frame_sizes() {
        assert!(
            ["rx12_bytes", "[3]: tx_discards", "tx_queue_0_bytes"].map(is_per_queue) == [true; 3]
        );
        assert!(
            ["rx_64_bytes_phy", "rx_prio3_pause", "tx_queue_wake"].map(is_per_queue) == [false; 3]
        );
    }
}
