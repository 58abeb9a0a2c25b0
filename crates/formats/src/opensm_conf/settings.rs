//! The options that make up [`SmSettings`].

use std::time::Duration;

use railsight_model::ib::{Engine, Lifetime, Lmc, Priority, SmSettings};
use railsight_model::text::excerpt;

use super::options::{self, Options, UNSET};
use super::qos;
use crate::{Remark, number};

const ANY: u64 = u32::MAX as u64;

pub(super) fn read(options: &mut Options) -> Result<SmSettings, Remark> {
    let usual = SmSettings::default();
    let (enforce_inbound, enforce_outbound) = enforcement(options)?;
    let lmc = options.take("lmc", "a number from 0 to 7", |n| Lmc::new(number::literal(n)?))?;
    let prefix = options.take("subnet_prefix", "a number of 64 bits", number::literal)?;
    let sweep = options.number("sweep_interval", 0..=ANY)?.map(Duration::from_secs);
    let timeout = options.number("transaction_timeout", 1..=ANY)?.map(Duration::from_millis);
    // 0 is for no limit.
    let window = options.number::<u32>("max_wire_smps", 0..=ANY)?;
    let window = window.map(|n| n.try_into().ok().filter(|&n| n != 0).unwrap_or(u8::MAX));
    let mut lifetime = |name, usual| Ok(options.number(name, 0..=31)?.map_or(usual, Lifetime));
    Ok(SmSettings {
        switch_lifetime: lifetime("packet_life_time", usual.switch_lifetime)?,
        head_of_queue_lifetime: lifetime("head_of_queue_lifetime", usual.head_of_queue_lifetime)?,
        leaf_head_of_queue_lifetime: lifetime(
            "leaf_head_of_queue_lifetime",
            usual.leaf_head_of_queue_lifetime,
        )?,
        subnet_timeout: lifetime("subnet_timeout", usual.subnet_timeout)?,
        priority: priority(options)?,
        m_key: options.key("m_key")?.unwrap_or(usual.m_key),
        m_key_lease_period: options
            .number("m_key_lease_period", 0..=0xffff)?
            .unwrap_or(usual.m_key_lease_period),
        m_key_protection_level: options
            .number("m_key_protection_level", 0..=3)?
            .unwrap_or(usual.m_key_protection_level),
        sm_key: options.key("sm_key")?.unwrap_or(usual.sm_key),
        sa_key: options.key("sa_key")?.unwrap_or(usual.sa_key),
        subnet_prefix: prefix.unwrap_or(usual.subnet_prefix),
        lmc: lmc.unwrap_or(usual.lmc),
        lmc_on_switches: options.switch("lmc_esp0")?.unwrap_or(usual.lmc_on_switches),
        sm_sl: options.number("sm_sl", 0..=15)?.unwrap_or(usual.sm_sl),
        vl_stall_count: options.number("vl_stall_count", 0..=7)?.unwrap_or(usual.vl_stall_count),
        leaf_vl_stall_count: options
            .number("leaf_vl_stall_count", 0..=7)?
            .unwrap_or(usual.leaf_vl_stall_count),
        local_phy_errors_threshold: options
            .number("local_phy_errors_threshold", 0..=15)?
            .unwrap_or(usual.local_phy_errors_threshold),
        overrun_errors_threshold: options
            .number("overrun_errors_threshold", 0..=15)?
            .unwrap_or(usual.overrun_errors_threshold),
        max_op_vls: options.number("max_op_vls", 1..=5)?.unwrap_or(usual.max_op_vls),
        qos: qos::read(options)?,
        enforce_inbound,
        enforce_outbound,
        allow_both_pkeys: options.switch("allow_both_pkeys")?.unwrap_or(usual.allow_both_pkeys),
        engine: engine(options),
        roots: usual.roots,
        sweep_interval: sweep
            .map_or(usual.sweep_interval, |every| (!every.is_zero()).then_some(every)),
        hold_down: usual.hold_down,
        master_patience: patience(options)?.unwrap_or(usual.master_patience),
        client_reregister: options
            .switch("no_clients_rereg")?
            .map_or(usual.client_reregister, |no| !no),
        smps_per_node: window.unwrap_or(usual.smps_per_node),
        transaction_timeout: timeout.unwrap_or(usual.transaction_timeout),
        transaction_retries: options
            .number("transaction_retries", 0..=255)?
            .unwrap_or(usual.transaction_retries),
    })
}

/// `sm_priority 0` counts as given, though `opensm -c` also writes it when nobody chose one.
fn priority(options: &mut Options) -> Result<Option<Priority>, Remark> {
    let mut take = |name| Ok(options.number(name, 0..=15)?.and_then(Priority::new));
    let (proper, misnamed) = (take("sm_priority")?, take("priority")?);
    if let Some((line, _)) = options.peek("priority") {
        let outcome =
            if proper.is_some() { "which counts instead" } else { "and is taken as that" };
        options
            .warnings
            .at(line, format_args!("`priority` is called `sm_priority` in OpenSM, {outcome}"));
    }
    Ok(proper.or(misnamed))
}

/// Inbound and outbound.
fn enforcement(options: &mut Options) -> Result<(bool, bool), Remark> {
    let chosen = options.take("part_enforce", "both, in, out or off", |value| match value {
        "both" => Some((true, true)),
        "in" => Some((true, false)),
        "out" => Some((false, true)),
        "off" => Some((false, false)),
        _ => None,
    })?;
    let is_off = options.switch("no_partition_enforcement")? == Some(true);
    Ok(if is_off { (false, false) } else { chosen.unwrap_or((true, true)) })
}

/// The first in the list that we have.
fn engine(options: &mut Options) -> Engine {
    let listed = options.text("routing_engine").filter(|(_, list)| list != UNSET);
    let Some((line, list)) = listed else { return Engine::Auto };
    let names = || options::items(&list).filter(|&name| name != "no_fallback");
    let engine = names().find_map(|name| name.parse().ok()).unwrap_or_default();
    if let Some(first) = names().next().filter(|first| first.parse::<Engine>().is_err()) {
        let cause =
            format!("railsight has no routing engine `{}`: `{engine}` is used", excerpt(first));
        options.warnings.at(line, cause);
    }
    engine
}

/// If the file gives one of the two factors, the other is OpenSM's default.
fn patience(options: &mut Options) -> Result<Option<Duration>, Remark> {
    let interval = options.number("sminfo_polling_timeout", 1..=ANY)?;
    let polls = options.number::<u32>("polling_retry_number", 0..=0xffff)?;
    let patience = Duration::from_millis(interval.unwrap_or(10_000)) * polls.unwrap_or(4).max(1);
    Ok((interval.is_some() || polls.is_some()).then_some(patience))
}
