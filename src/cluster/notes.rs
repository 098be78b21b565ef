//! What a reader has to know beside the figures: assumptions, and reasons for doubt.

use super::Simulation;
use crate::metrics::{Phase, Refusal, Stability, Summary};
use crate::profile::{Kernel, Math};
use crate::scenario::Measure;
use crate::units::{Time, figure, percent};

/// A percentile is flagged if fewer samples than this lie beyond it.
const TAIL_SAMPLES: f64 = 10.0;

impl Simulation<'_, '_> {
    pub(super) fn assumptions(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (name, deployment) in self.resolved.scenario().pools.keys().zip(self.resolved.deployments()) {
            let Some(deployment) = deployment else { continue };
            let (pool, weights) = (&deployment.pool, deployment.precision().weights);
            if pool.parallel.is_none() {
                notes.push(format!(
                    "{name}: {} is the smallest layout with useful KV room; set `parallel` to choose.",
                    deployment.parallel()
                ));
            }
            notes.extend(pool.model.assumptions.clone().filter(|note| !notes.contains(note)));
            if pool.hardware.math(weights).0 == Math::WeightOnly {
                notes.push(format!("{name}: {weights} weights run at the 16-bit peak on {}.", pool.hardware.name));
            }
            if pool.hardware.sources.is_empty() {
                let (hardware, curve) = (&pool.hardware, pool.hardware.kernels.curve(Kernel::Gemm16));
                let region = if deployment.target.device.region() < 1.0 {
                    ", each layer on its own region of the device"
                } else {
                    ""
                };
                notes.push(format!(
                    "{name}: {} is taken to run as `{}` does: {} of its bandwidth and {} of its FLOP/s{region}.",
                    hardware.name,
                    hardware.architecture,
                    percent(curve.bandwidth.0),
                    percent(curve.compute.0)
                ));
            }
            if let Some(speculation) = &pool.speculation {
                let given = speculation.acceptance.is_some() || speculation.accepted_length.is_some();
                let (method, drafts, length) =
                    (speculation.method, speculation.drafts(), figure(speculation.mean_length()));
                let source = if given {
                    "at the stated acceptance"
                } else {
                    "at the method's default acceptance, which varies with the task"
                };
                notes.push(format!("{name}: {method} drafts {drafts} and yields {length} tokens a step, {source}."));
            }
            if pool.engine.max_context.is_none() && deployment.kv.units(deployment.max_context) > deployment.kv.capacity
            {
                let (room, limit) = (figure(deployment.kv.tokens() as f64), figure(deployment.max_context.into()));
                notes.push(format!("{name}: the KV pool holds {room} tokens, so the engine needs a context limit below the model's {limit}."));
            }
        }
        notes
    }

    pub(super) fn warnings(&self, summary: &Summary) -> Vec<String> {
        let (requests, mut notes) = (&summary.overall.requests, Vec::new());
        let count = |count: u64| figure(count as f64);
        let waited = summary.breakdown_ms[Phase::Queue] + summary.breakdown_ms[Phase::DecodeQueue];
        if summary.load == Stability::Overloaded {
            notes.push(
                "Overloaded: requests arrive faster than they are served, so latencies depend on how long that lasts."
                    .to_owned(),
            );
        } else if summary.overall.e2e_ms.is_some_and(|e2e| waited > 0.25 * e2e.mean) {
            notes
                .push(format!("Saturated: requests wait {} on average before they are served.", Time::from_ms(waited)));
        }
        for (reason, &times) in &self.collector.refusals {
            let limit = self.resolved.deployments().iter().flatten().map(|deployment| deployment.max_context).min();
            let limit = limit
                .filter(|_| *reason == Refusal::TooLongForModel)
                .map(|limit| format!(" ({} tokens)", count(limit.into())));
            let verb = if reason.is_rejection() { "were rejected" } else { "failed" };
            notes.push(format!(
                "{} of {} requests {verb}: {reason}{}.",
                count(times),
                count(requests.offered),
                limit.unwrap_or_default()
            ));
        }
        if self.collector.cut_sessions > 0 {
            notes.push(format!(
                "{} sessions ended early, at a request that was not served; their later turns were never sent.",
                count(self.collector.cut_sessions)
            ));
        }
        for trace in summary.traces.iter().filter(|trace| !trace.rejected_rows.is_empty()) {
            let reasons: Vec<String> =
                trace.rejected_rows.iter().map(|(reason, &rows)| format!("{reason} ({})", count(rows))).collect();
            let (rows, line) = (count(trace.rejected_rows.values().sum()), trace.first_rejected_line.unwrap_or(0));
            notes.push(format!("Trace rows rejected: {rows}, the first on line {line}: {}.", reasons.join("; ")));
        }
        for super::TenantState { tenant, traffic, .. } in &self.tenants {
            if traffic.clipped_outputs() > 0 {
                notes
                    .push(format!("{} outputs were cut short by max_output_tokens.", count(traffic.clipped_outputs())));
            }
            if let Some((asked, trace)) = tenant
                .workload
                .requests
                .zip(tenant.trace_info())
                .filter(|(asked, trace)| tenant.replays() && *asked > trace.rows)
            {
                notes.push(format!(
                    "The trace has {} requests, not the {} asked for.",
                    count(trace.rows),
                    count(asked)
                ));
            }
        }
        for ((name, pool), deployment) in summary.pools.iter().zip(self.resolved.deployments()) {
            if pool.preemptions * 100 > requests.offered {
                let share = percent(pool.preemptions as f64 / requests.offered as f64);
                notes.push(format!(
                    "{name}: KV room ran out, and {} preemptions ({share} of requests) recomputed their context.",
                    count(pool.preemptions)
                ));
            }
            let Some(deployment) = deployment else { continue };
            let settings = &deployment.pool;
            if !deployment.has_memory_for_kv() {
                notes.push(format!(
                    "{name}: the devices have no room for the stated kv_tokens, so this deployment cannot be built."
                ));
            }
            if deployment.max_context > settings.model.max_context {
                notes.push(format!(
                    "{name}: max_context is above the model's own limit of {}.",
                    count(settings.model.max_context.into())
                ));
            }
            if let Some(failure) = settings.failures.iter().find(|failure| failure.at > self.now) {
                notes.push(format!("{name}: the run ended before the failure at {}.", failure.at));
            }
            if let Some(calibration) = &settings.calibration {
                let lacks = |fitted: &[String], own: &String| !fitted.is_empty() && !fitted.contains(own);
                if lacks(&calibration.hardware, &settings.hardware.name)
                    || lacks(&calibration.models, &settings.model.name)
                {
                    let (models, hardware) = (calibration.models.join(", "), calibration.hardware.join(", "));
                    notes.push(format!(
                        "{name}: the calibration was fitted for {models} on {hardware}, and may not carry over."
                    ));
                }
            }
        }
        if self.resolved.plan().measure == Measure::Steady && summary.measured.mode == Measure::All {
            notes.push("The run is too short to leave out its ramp and drain, so it is measured whole.".to_owned());
        }
        let samples = requests.measured.min(requests.completed);
        if let Some((name, _)) = [("p90, p95 and p99 rest", 0.1), ("p95 and p99 rest", 0.05), ("p99 rests", 0.01)]
            .into_iter()
            .find(|(_, tail)| samples > 0 && samples as f64 * tail < TAIL_SAMPLES)
        {
            notes.push(format!("{name} on too few samples: {} requests are measured.", count(samples)));
        }
        notes
    }
}
