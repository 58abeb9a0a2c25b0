//! `qos` and the `qos_*` options. A kind of port has the general value of whatever it leaves unset.

use railsight_model::ib::{LaneShare, PortQos, Qos, SlToVl, VirtualLane};

use super::options::{self, Options, UNSET};
use crate::{Remark, number};

const MAX_SHARES: usize = 64;

/// Without `qos TRUE` the others are left among the ignored options, as OpenSM ignores them too.
pub(super) fn read(options: &mut Options) -> Result<Option<Qos>, Remark> {
    if options.switch("qos")? != Some(true) {
        return Ok(None);
    }
    let general = port(options, "qos", &PortQos::default())?;
    Ok(Some(Qos {
        adapter: port(options, "qos_ca", &general)?,
        switch: port(options, "qos_swe", &general)?,
        switch_port_0: port(options, "qos_sw0", &general)?,
        router: port(options, "qos_rtr", &general)?,
    }))
}

/// What `opensm -c` writes for the option `name` when it is not set.
pub(super) fn unset_marker(name: &str) -> Option<&'static str> {
    let name = name.strip_prefix("qos_")?;
    let kinds = ["ca_", "swe_", "sw0_", "rtr_"];
    match kinds.iter().find_map(|kind| name.strip_prefix(kind)).unwrap_or(name) {
        "max_vls" => Some("0"),
        "high_limit" => Some("-1"),
        "vlarb_high" | "vlarb_low" | "sl2vl" => Some(UNSET),
        _ => None,
    }
}

fn port(options: &mut Options, prefix: &str, general: &PortQos) -> Result<PortQos, Remark> {
    const SHARES: &str = "up to 64 of `lane:weight`, with lanes to 14 and weights to 255";
    const LANES: &str = "a lane from 0 to 15 for each of up to 16 service levels";
    let name = |option| format!("{prefix}_{option}");
    let lane_count = |value: &str| number::literal(value).filter(|&count| count <= 15);
    Ok(PortQos {
        max_lanes: or(
            &general.max_lanes,
            options,
            &name("max_vls"),
            "a number from 0 to 15",
            lane_count,
        )?,
        high_limit: or(
            &general.high_limit,
            options,
            &name("high_limit"),
            "a number from -1 to 255",
            number::literal,
        )?,
        high: or(&general.high, options, &name("vlarb_high"), SHARES, shares)?,
        low: or(&general.low, options, &name("vlarb_low"), SHARES, shares)?,
        sl_to_vl: or(&general.sl_to_vl, options, &name("sl2vl"), LANES, lanes)?,
    })
}

fn or<T: Clone>(
    general: &T,
    options: &mut Options,
    name: &str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, Remark> {
    let value = options.take(name, expected, |value| {
        if Some(value) == unset_marker(name) { Some(general.clone()) } else { parse(value) }
    })?;
    Ok(value.unwrap_or_else(|| general.clone()))
}

fn shares(value: &str) -> Option<Vec<LaneShare>> {
    let share = |item: &str| {
        let (name, weight) = item.split_once(':')?;
        let lane = lane(name).filter(|&lane| lane != VirtualLane::MANAGEMENT)?;
        Some(LaneShare { lane, weight: number::literal(weight)? })
    };
    let shares: Vec<_> = options::items(value).map(share).collect::<Option<_>>()?;
    (1..=MAX_SHARES).contains(&shares.len()).then_some(shares)
}

/// Service levels past the end of the list take lane 0.
fn lanes(value: &str) -> Option<SlToVl> {
    let listed: Vec<_> = options::items(value).map(lane).collect::<Option<_>>()?;
    let mut lanes = SlToVl::default();
    lanes.get_mut(..listed.len())?.copy_from_slice(&listed);
    (!listed.is_empty()).then_some(lanes)
}

fn lane(word: &str) -> Option<VirtualLane> {
    number::literal(word).map(VirtualLane).filter(|&lane| lane <= VirtualLane::MANAGEMENT)
}
