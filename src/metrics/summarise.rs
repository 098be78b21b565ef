//! From a run's record to its summary.

use indexmap::IndexMap;

use super::group::Group;
use super::pool::PoolSummary;
use super::record::{PoolRecord, RunRecord};
use super::span::Span;
use super::stability::{Stability, overloaded_pools};
use super::summary::{CacheSummary, Costs, Measured, Summary, WindowSummary};
use super::timeline::{self, Sample};
use super::transfer::TransferSummary;
use super::trust;
use super::warning::warnings;
use crate::deployment::{Assumption, ResolvedScenario};
use crate::profile::Estimate;
use crate::scenario::{Pool, Scenario};

/// The version of the summary's JSON.
const FORMAT: u32 = 1;

/// `stability` is given, since for a short run it is the verdict on a longer one.
pub(crate) fn summarise(resolved: &ResolvedScenario, record: &RunRecord, stability: Stability) -> Summary {
    let (scenario, requests, measured) = (resolved.scenario(), &record.requests, record.measured());
    let overall = requests.overall(measured);
    let pools = pools(resolved, record);
    let cost = costs(scenario, &overall, &pools, measured);
    let name_of_pool = |index: usize| scenario.pools.keys().nth(index).cloned();
    Summary {
        format: FORMAT,
        name: scenario.name.clone(),
        itl_ms: record.gaps.distribution(),
        curves: requests.curves(&record.gaps),
        load: stability,
        overloaded_pools: overloaded_pools(record).into_iter().filter_map(name_of_pool).collect(),
        long_runs: None,
        devices: pools.values().map(|pool| pool.devices).fold(0, u32::saturating_add),
        measured: Measured {
            mode: record.measure,
            from_s: measured.from.secs(),
            to_s: measured.to.secs(),
            duration_s: requests.last_end().secs(),
        },
        breakdown_ms: requests.breakdown_ms(),
        ttft_by_prompt: requests.by_prompt(),
        kv_transfer: TransferSummary::of(resolved, record, &pools),
        semantic_cache: scenario.gateway.semantic_cache.is_some().then(|| semantic_cache(record, &cost)),
        tenants: scenario.tenants.keys().cloned().zip(requests.tenants(measured)).collect(),
        windows: requests.windows().map(|(span, results)| window(&record.timeline, span, results)).collect(),
        traces: resolved.tenants().iter().filter_map(|tenant| tenant.trace_info().cloned()).collect(),
        trust: trust::assess(resolved),
        noise: None,
        assumptions: Assumption::all(resolved),
        warnings: warnings(resolved, record, &overall, stability),
        scenario: scenario.into(),
        overall,
        cost,
        pools,
    }
}

fn pools(resolved: &ResolvedScenario, record: &RunRecord) -> IndexMap<String, PoolSummary> {
    let measured = record.measured();
    let mut pools = IndexMap::new();
    for (index, (name, settings)) in resolved.scenario().pools.iter().enumerate() {
        let mut pool = match (&record.pools[index], settings, &resolved.deployments()[index]) {
            (PoolRecord::Replicas(replicas), _, Some(deployment)) => {
                let samples = timeline::within(&record.timeline[index], measured);
                PoolSummary::of_replicas(deployment, replicas, measured.length(), samples)
            }
            (PoolRecord::Hosted(api), Pool::Hosted { hosted }, _) => {
                PoolSummary::of_hosted(hosted, api, measured.length())
            }
            _ => unreachable!("a record has the pools of its scenario"),
        };
        pool.served = record.requests.pool(index, measured).map(Box::new);
        pools.insert(name.clone(), pool);
    }
    pools
}

fn costs(scenario: &Scenario, overall: &Group, pools: &IndexMap<String, PoolSummary>, measured: Span) -> Costs {
    let million_tokens_per_hour = overall.throughput.output_tokens_per_s * 3600.0 / 1e6;
    let per_million_tokens =
        |per_hour: f64| (million_tokens_per_hour > 0.0).then(|| per_hour / million_tokens_per_hour);
    let usd_per_hour: Option<f64> = pools.values().map(|pool| pool.usd_per_hour).sum();
    let kilowatts: Option<f64> = pools.values().map(|pool| pool.kilowatts).sum();
    let mean_devices: f64 = pools.values().map(|pool| pool.mean_devices).sum();
    Costs {
        usd_per_hour,
        usd_per_million_output_tokens: usd_per_hour.and_then(per_million_tokens),
        kilowatts,
        kwh_per_million_output_tokens: kilowatts.and_then(per_million_tokens),
        device_hours: mean_devices * measured.length().secs() / 3600.0,
        price_is_estimate: scenario.served().any(|(_, pool)| pool.hardware.estimates.contains(&Estimate::Price)),
    }
}

fn semantic_cache(record: &RunRecord, cost: &Costs) -> CacheSummary {
    let hit = record.requests.cache_hits(record.measured());
    let miss = record.requests.cache_misses(record.measured());
    let hits_per_miss = hit.requests.completed as f64 / miss.requests.completed as f64;
    CacheSummary {
        hits: hit.requests.completed,
        wrong_hits: record.requests.wrong_hits(),
        usd_saved_per_hour: cost.usd_per_hour.map(|usd| usd * hits_per_miss).filter(|usd| usd.is_finite()),
        hit,
        miss,
    }
}

fn window(timeline: &[Vec<Sample>], span: Span, results: Group) -> WindowSummary {
    let mean_replicas = |samples: &Vec<Sample>| {
        let samples = timeline::within(samples, span);
        let sum: f64 = samples.iter().map(|sample| f64::from(sample.replicas)).sum();
        (!samples.is_empty()).then(|| sum / samples.len() as f64)
    };
    let replicas = timeline.iter().map(mean_replicas).sum();
    WindowSummary { from_s: span.from.secs(), to_s: span.to.secs(), replicas, results }
}
