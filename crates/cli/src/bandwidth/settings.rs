//! The `[bandwidth]` section of the configuration file.

use anyhow::ensure;
use railsight_model::{ByteSize, Collective, Period};
use railsight_server::{BandwidthPolicy, Rules};

use crate::config;

pub(crate) fn policy(file: &config::Bandwidth) -> anyhow::Result<BandwidthPolicy> {
    let usual = BandwidthPolicy::default();
    let policy = BandwidthPolicy {
        schedule: file.schedule.clone(),
        collectives: file.collectives.clone().unwrap_or(usual.collectives),
        per_rail: file.per_rail.unwrap_or(usual.per_rail),
        min_size: file.min_size.unwrap_or(usual.min_size),
        max_size: file.max_size.unwrap_or(usual.max_size),
        max_size_between_providers: file
            .max_size_between_providers
            .unwrap_or(usual.max_size_between_providers),
        deadline: file.deadline.unwrap_or(usual.deadline),
        stream_time: file.stream_time.unwrap_or(usual.stream_time),
        gpu_minutes: file.gpu_minutes,
        provider_bytes: file.provider_bytes.unwrap_or(usual.provider_bytes),
        max_series: file.max_series.unwrap_or(usual.max_series),
        rules: rules(file)?,
    };
    ensure!(
        !policy.collectives.is_empty()
            && policy.collectives.iter().all(|one| Collective::RUNNABLE.contains(one)),
        "bandwidth.collectives must be some of {}",
        Collective::RUNNABLE.map(Collective::as_str).join(", ")
    );
    ensure!(
        [ByteSize(1), policy.min_size, policy.max_size, ByteSize(64 << 30)].is_sorted(),
        "bandwidth.min_size and bandwidth.max_size must be in that order, and from 1B to 64GiB"
    );
    ensure!(
        policy.max_size_between_providers.0 > 0,
        "bandwidth.max_size_between_providers must be at least 1B"
    );
    ensure!(
        (Period::from_secs(1)..=Period::from_secs(3600)).contains(&policy.deadline),
        "bandwidth.deadline must be from 1s to 1h"
    );
    ensure!(
        (10..=60_000).contains(&policy.stream_time.0.as_millis()),
        "bandwidth.stream_time must be from 10ms to 1m"
    );
    ensure!(
        policy.gpu_minutes.is_none_or(|minutes| minutes >= 0.0),
        "bandwidth.gpu_minutes must be 0 or more"
    );
    ensure!(policy.max_series > 0, "bandwidth.max_series must be at least 1");
    Ok(policy)
}

fn rules(file: &config::Bandwidth) -> anyhow::Result<Rules> {
    let usual = Rules::default();
    let fresh_for = file.fresh_for.unwrap_or(usual.fresh_for);
    let rules = Rules {
        fresh_for,
        stale_until: file.stale_until.unwrap_or(usual.stale_until.max(fresh_for)),
        floor_ratio: file.floor_ratio.unwrap_or(usual.floor_ratio),
        floors: file.floors.clone().unwrap_or_default(),
        regression_ratio: file.regression_ratio.unwrap_or(usual.regression_ratio),
        pipeline_stale_after: file.pipeline_stale_after.unwrap_or(Period(fresh_for.0 * 3 / 2)),
        failure_ratio: file.failure_ratio.unwrap_or(usual.failure_ratio),
    };
    ensure!(
        rules.fresh_for <= rules.stale_until,
        "bandwidth.stale_until must be at least bandwidth.fresh_for"
    );
    let ratios = [
        ("floor", rules.floor_ratio),
        ("regression", rules.regression_ratio),
        ("failure", rules.failure_ratio),
    ];
    for (name, ratio) in ratios {
        ensure!((0.0..=1.0).contains(&ratio), "bandwidth.{name}_ratio must be from 0 to 1");
    }
    Ok(rules)
}
