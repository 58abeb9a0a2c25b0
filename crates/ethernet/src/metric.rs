//! What a port counts, whatever its maker calls it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use railsight_model::{ParseError, text, vocabulary};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Priority;

vocabulary! {
    /// All are totals that only rise, but for those that are [`Metric::is_level`].
    pub enum Metric {
        TxBytes = "tx_bytes",
        RxBytes = "rx_bytes",
        TxPackets = "tx_packets",
        RxPackets = "rx_packets",
        /// Packets that this port's own queue marked.
        EcnMarked = "ecn_marked",
        /// Marked packets that reached this NIC.
        CeReceived = "ce_received",
        CnpSent = "cnp_sent",
        CnpHandled = "cnp_handled",
        CnpIgnored = "cnp_ignored",
        /// Frames by which this port stopped its peer.
        PauseSent = "pause_sent",
        /// Frames by which its peer stopped this port.
        PauseReceived = "pause_received",
        PauseSentMicros = "pause_sent_us",
        PauseReceivedMicros = "pause_received_us",
        /// Packets dropped from the port's queue on their way out.
        TxDrops = "tx_drops",
        /// Packets dropped on their way in, for want of buffer.
        RxDrops = "rx_drops",
        WredDrops = "wred_drops",
        CrcErrors = "crc_errors",
        /// Bits or blocks, as the device has it.
        FecCorrected = "fec_corrected",
        FecUncorrected = "fec_uncorrected",
        LinkDowns = "link_downs",
        /// How often a switch's PFC watchdog has shut this queue down.
        WatchdogStorms = "watchdog_storms",
        WatchdogRestores = "watchdog_restores",
        WatchdogDrops = "watchdog_drops",
        /// How often a NIC has noticed that it pauses its peer without end.
        PauseStormEvents = "pause_storm_events",
        Timeouts = "timeouts",
        SequenceErrors = "sequence_errors",
        OutOfBuffer = "out_of_buffer",
        PcieStalls = "pcie_stalls",
        QueueBytes = "queue_bytes",
        QueuePeakBytes = "queue_peak_bytes",
        /// 1 while the watchdog has the queue shut down.
        WatchdogActive = "watchdog_active",
    }
}

impl Metric {
    pub fn is_level(self) -> bool {
        matches!(self, Self::QueueBytes | Self::QueuePeakBytes | Self::WatchdogActive)
    }

    pub fn of_port(self) -> Series {
        Series { metric: self, class: None }
    }

    pub fn of_class(self, class: Priority) -> Series {
        Series { metric: self, class: Some(class) }
    }
}

/// Written as `pause_sent/3`, or as `crc_errors` for the whole port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Series {
    pub metric: Metric,
    pub class: Option<Priority>,
}

/// A series that is absent is unknown, not zero.
pub type Readings = BTreeMap<Series, u64>;

/// Without a class it is the port's own figure, or failing that the sum of its classes'.
pub fn figure(all: &Readings, metric: Metric, class: Option<Priority>) -> Option<u64> {
    // The port's own figure sorts before its classes'.
    let mut figures =
        all.range(Series { metric, class }..).take_while(|(it, _)| it.metric == metric);
    match figures.next()? {
        (first, &figure) if first.class == class => Some(figure),
        _ if class.is_some() => None,
        (_, &first) => Some(figures.fold(first, |sum, (_, &figure)| sum.saturating_add(figure))),
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.metric.as_str())?;
        self.class.map_or(Ok(()), |class| write!(f, "/{class}"))
    }
}

impl FromStr for Series {
    type Err = ParseError;

    fn from_str(word: &str) -> Result<Self, ParseError> {
        let read = || match word.split_once('/') {
            Some((metric, class)) => {
                Some(metric.parse::<Metric>().ok()?.of_class(Priority::new(class.parse().ok()?)?))
            }
            None => Some(word.parse::<Metric>().ok()?.of_port()),
        };
        read().ok_or_else(|| ParseError::new(word, "a series such as crc_errors or pause_sent/3"))
    }
}

impl Serialize for Series {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Series {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        text::deserialize(deserializer)
    }
}

/// A series from a later release costs only itself.
pub(crate) fn those_understood<'de, D: Deserializer<'de>>(from: D) -> Result<Readings, D::Error> {
    let all = BTreeMap::<String, u64>::deserialize(from)?;
    Ok(all.into_iter().filter_map(|(name, value)| Some((name.parse().ok()?, value))).collect())
}
