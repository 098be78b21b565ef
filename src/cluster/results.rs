//! Gathers a finished run's counters into its summary.

use indexmap::IndexMap;

use super::fleet::Backend;
use super::{Run, Simulation};
use crate::metrics::{
    CacheSummary, Costs, Group, LinkKind, Measured, PoolSummary, Sample, Stability, Summary, TransferSummary,
    WindowSummary, trust,
};
use crate::profile::Estimate;
use crate::scenario::Role;
use crate::units::Time;

fn between(samples: &[Sample], from: Time, to: Time) -> &[Sample] {
    let position = |at: Time| samples.partition_point(|sample| sample.time_s < at.secs());
    &samples[position(from)..position(to)]
}

impl Simulation<'_, '_> {
    pub(super) fn results(mut self, load: Stability) -> Run {
        let (scenario, (from, to)) = (self.resolved.scenario(), self.collector.span());
        let (overall, pools) = (self.collector.overall(), self.pools());
        let cost = self.costs(&overall, &pools);
        let mut summary = Summary {
            format: 1,
            name: scenario.name.clone(),
            itl_ms: self.census.gaps.distribution(),
            load,
            devices: pools.values().fold(0, |sum: u32, pool| sum.saturating_add(pool.devices)),
            measured: Measured {
                mode: self.census.measure(),
                from_s: from.secs(),
                to_s: to.secs(),
                duration_s: self.collector.last_end.secs(),
            },
            breakdown_ms: self.collector.breakdown(),
            ttft_by_prompt: self.collector.by_prompt(),
            kv_transfer: self.transfer(&pools),
            semantic_cache: scenario.gateway.semantic_cache.map(|_| self.semantic_cache(&cost)),
            tenants: scenario.tenants.keys().cloned().zip(self.collector.tenants()).collect(),
            windows: self.collector.windows().map(|(from, to, results)| self.window(from, to, results)).collect(),
            traces: self.tenants.iter().filter_map(|tenant| tenant.tenant.trace_info().cloned()).collect(),
            curves: self.collector.curves(&self.census.gaps),
            overall,
            cost,
            pools,
            trust: trust::assess(self.resolved),
            noise: None,
            assumptions: self.assumptions(),
            warnings: Vec::new(),
            scenario: scenario.into(),
        };
        summary.warnings = self.warnings(&summary);
        if self.options.audit {
            self.audit_end();
        }
        Run { summary, timeline: self.timeline.pools }
    }

    fn pools(&self) -> IndexMap<String, PoolSummary> {
        let (from, to) = self.collector.span();
        let summarise = |index: usize| {
            let activity = self.census.activities.get(index).copied().unwrap_or_default();
            let summary = match &self.fleets[index].backend {
                Backend::Engines(engines) => {
                    let samples = between(&self.timeline.pools[index], from, to);
                    engines.shared.stats.summarise(engines.shared.config.deployment, &activity, to - from, samples)
                }
                Backend::Api(api) => {
                    let priced =
                        api.hosted.usd_per_million_input_tokens.or(api.hosted.usd_per_million_output_tokens).is_some();
                    let usd_per_hour = priced.then(|| api.usd * 3600.0 / (to - from).max(Time::TICK).secs());
                    PoolSummary { peak_running: api.stats.peak_running, usd_per_hour, ..PoolSummary::default() }
                }
            };
            PoolSummary { served: self.collector.pool(index).map(Box::new), ..summary }
        };
        self.resolved
            .scenario()
            .pools
            .keys()
            .enumerate()
            .map(|(index, name)| (name.clone(), summarise(index)))
            .collect()
    }

    fn costs(&self, overall: &Group, pools: &IndexMap<String, PoolSummary>) -> Costs {
        let (from, to) = self.collector.span();
        let millions_per_hour = overall.throughput.output_tokens_per_s * 3600.0 / 1e6;
        let per_million = |per_hour: Option<f64>| {
            per_hour.filter(|_| millions_per_hour > 0.0).map(|amount| amount / millions_per_hour)
        };
        let usd_per_hour = pools.values().map(|pool| pool.usd_per_hour).sum();
        let kilowatts = pools.values().map(|pool| pool.kilowatts).sum();
        Costs {
            usd_per_hour,
            usd_per_million_output_tokens: per_million(usd_per_hour),
            kilowatts,
            kwh_per_million_output_tokens: per_million(kilowatts),
            device_hours: pools.values().map(|pool| pool.mean_devices).sum::<f64>() * (to - from).secs() / 3600.0,
            price_is_estimate: self
                .resolved
                .scenario()
                .served()
                .any(|(_, pool)| pool.hardware.estimates.contains(&Estimate::Price)),
        }
    }

    fn transfer(&self, pools: &IndexMap<String, PoolSummary>) -> Option<TransferSummary> {
        let (resolved, settings) = (self.resolved, self.resolved.scenario().kv_transfer);
        let linked = || pools.iter().enumerate().filter(|(_, (_, pool))| pool.role != Role::Colocated);
        let bandwidth = |index: usize| resolved.link_bandwidth(super::deployment(resolved, index as u32)).0;
        let utilization = linked().filter_map(|(index, _)| {
            let activity = self.census.activities.get(index)?;
            Some((activity.link_bytes / bandwidth(index) / (activity.billed as f64 / 1e12).max(1e-12)).min(1.0))
        });
        let utilization = utilization.fold(0.0, f64::max);
        // A decode pool is busy at any load, so what counts there is how full it is.
        let pressure = |index: usize, pool: &PoolSummary| match pool.role {
            Role::Decode => {
                let batch = pool.decode.as_ref().map_or(0.0, |steps| steps.tokens_per_step * steps.time_share);
                let full = batch / f64::from(super::deployment(resolved, index as u32).max_batch_size);
                pool.kv_use.max(full).max(pool.waiting_for_kv + pool.waiting_for_batch)
                    - f64::from(u8::from(utilization > 0.95))
            }
            _ => pool.busy,
        };
        let pressures = linked().map(|(index, (name, pool))| (name.as_str(), pressure(index, pool)));
        let (bottleneck, _) = pressures.chain([("link", utilization)]).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let (receiver, _) = linked().find(|(_, (_, pool))| pool.role == Role::Decode)?;
        let link = match settings.bandwidth {
            Some(_) => LinkKind::Stated,
            None if settings.same_node => LinkKind::ScaleUp,
            None => LinkKind::ScaleOut,
        };
        Some(TransferSummary {
            link,
            bandwidth_gb_per_s: linked().map(|(index, _)| bandwidth(index)).fold(f64::MAX, f64::min) / 1e9,
            latency_ms: resolved.link_latency(super::deployment(resolved, receiver as u32)).ms(),
            layerwise: settings.layerwise,
            utilization,
            bottleneck: bottleneck.to_owned(),
        })
    }

    fn semantic_cache(&self, cost: &Costs) -> CacheSummary {
        let [miss, hit] = self.collector.cache();
        let hits_per_miss = hit.requests.completed as f64 / miss.requests.completed as f64;
        CacheSummary {
            hits: hit.requests.completed,
            wrong_hits: self.collector.wrong_hits,
            usd_saved_per_hour: cost.usd_per_hour.map(|usd| usd * hits_per_miss).filter(|usd| usd.is_finite()),
            hit,
            miss,
        }
    }

    fn window(&self, from: Time, to: Time, results: Group) -> WindowSummary {
        let mean = |samples: &Vec<Sample>| {
            let samples = between(samples, from, to);
            (!samples.is_empty())
                .then(|| samples.iter().map(|sample| f64::from(sample.replicas)).sum::<f64>() / samples.len() as f64)
        };
        WindowSummary {
            from_s: from.secs(),
            to_s: to.secs(),
            replicas: self.timeline.pools.iter().map(mean).sum(),
            results,
        }
    }
}
