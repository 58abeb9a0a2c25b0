//! What the tools call each counter, now and in older releases.

use railsight_model::ib::Counter;

pub(crate) fn counter(name: &str) -> Option<Counter> {
    Some(match name {
        "SymbolErrorCounter" | "SymbolErrors" => Counter::SymbolErrors,
        "LinkErrorRecoveryCounter" | "LinkRecovers" => Counter::LinkRecoveries,
        "LinkDownedCounter" | "LinkDowned" => Counter::LinkDowned,
        "PortRcvErrors" | "RcvErrors" => Counter::ReceiveErrors,
        "PortRcvRemotePhysicalErrors" | "RcvRemotePhysErrors" => Counter::RemotePhysicalErrors,
        "PortRcvSwitchRelayErrors" | "RcvSwRelayErrors" => Counter::SwitchRelayErrors,
        "PortXmitDiscards" | "XmtDiscards" => Counter::TransmitDiscards,
        "PortXmitConstraintErrors" | "XmtConstraintErrors" => Counter::TransmitConstraintErrors,
        "PortRcvConstraintErrors" | "RcvConstraintErrors" => Counter::ReceiveConstraintErrors,
        "LocalLinkIntegrityErrors" | "LinkIntegrityErrors" => Counter::LinkIntegrityErrors,
        "ExcessiveBufferOverrunErrors" | "ExcBufOverrunErrors" => Counter::BufferOverruns,
        "VL15Dropped" => Counter::Vl15Dropped,
        "PortXmitData" | "XmtData" => Counter::TransmitData,
        "PortRcvData" | "RcvData" => Counter::ReceiveData,
        "PortXmitPkts" | "XmtPkts" => Counter::TransmitPackets,
        "PortRcvPkts" | "RcvPkts" => Counter::ReceivePackets,
        "PortXmitWait" | "XmtWait" => Counter::TransmitWait,
        _ => return None,
    })
}

/// The width of a counter whose file does not state it: basic, unless `value` is too large for that.
pub(crate) fn likely_bits(counter: Counter, value: u64) -> u32 {
    if value >> counter.basic_bits() == 0 { counter.basic_bits() } else { u64::BITS }
}
