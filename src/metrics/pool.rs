//! What a pool's replicas did: sums over their steps, and the utilisation and bounds that follow.

use enum_map::{Enum, EnumMap, enum_map};
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Group, Sample};
use crate::cost::Cost;
use crate::deployment::{BatchShape, Deployment, LinearStepTime, StepTimeModel};
use crate::profile::Dtype;
use crate::scenario::{Parallel, Role};
use crate::units::Time;

/// Why the request at the head of a queue was not admitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Blocked {
    No,
    BatchLimit,
    KvRoom,
}

/// Sums over steps. Those of decode steps are integers, so that they do not depend on where stretches end.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct StepSums {
    pub steps: u64,
    pub time: u128,
    pub speculating: u64,
    pub decodes: u64,
    pub all_decodes: u64,
    /// In subtokens.
    pub context: u128,
    pub capped_context: u128,
    pub prefill: u64,
    pub all_prefill: u64,
    pub prompts: u64,
    pub pairs: f64,
    pub capped_pairs: f64,
}

impl StepSums {
    /// The mean step.
    fn mean(&self) -> BatchShape {
        let steps = self.steps as f64;
        let whole = |sum: u64| (sum as f64 / steps).round() as u32;
        let tokens = |sum: u128| sum as f64 / LinearStepTime::SUBTOKENS as f64 / steps;
        BatchShape {
            decodes: whole(self.decodes),
            all_decodes: whole(self.all_decodes).max(whole(self.decodes)),
            speculating: self.speculating * 2 > self.steps,
            context: tokens(self.context),
            capped_context: tokens(self.capped_context),
            prefill: whole(self.prefill),
            all_prefill: whole(self.all_prefill),
            prompts: whole(self.prompts),
            pairs: self.pairs / steps,
            capped_pairs: self.capped_pairs / steps,
        }
    }
}

/// Sums over the measured part of a run.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Activity {
    /// Steps that only decode, and steps with prefill.
    pub phases: [StepSums; 2],
    /// Step time by [`Blocked`].
    pub blocked: [u128; 3],
    /// Time that replicas were paid for.
    pub billed: u128,
    /// Bytes over the pool's KV links.
    pub link_bytes: f64,
}

/// One pool's counters.
#[derive(Debug, Clone, Default)]
pub(crate) struct SchedulerStats {
    pub activity: Activity,
    pub peak_running: u32,
    pub preemptions: u64,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub reloaded_tokens: u64,
    pub speculated_tokens: u64,
    pub speculated_steps: u64,
}

/// What a part of a step's time is spent on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StepCause {
    /// Reading and writing the devices' memory.
    Bandwidth,
    /// Arithmetic.
    Compute,
    /// Exchanges between devices.
    Links,
    /// Kernel launches and the engine's own work.
    Overhead,
}

/// The steps of one phase.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PhaseSummary {
    /// The share of the replicas' time.
    pub time_share: f64,
    /// Mean time of one step.
    pub step_ms: f64,
    /// Mean tokens in one step.
    pub tokens_per_step: f64,
    /// The largest cause in `causes`.
    pub bound: StepCause,
    /// The mean step's time as shares that add up to one.
    pub causes: EnumMap<StepCause, f64>,
    /// Arithmetic intensity.
    pub flops_per_byte: f64,
    /// FLOP/s per device during these steps.
    pub flops_per_s: f64,
}

/// One pool's set-up and results. A hosted pool has no devices, and none of the optional fields but `served`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolSummary {
    /// The part of a request that it serves.
    pub role: Role,
    /// The model's name.
    pub model: Option<String>,
    /// The device's name.
    pub hardware: Option<String>,
    /// The engine, and the version whose rules were followed.
    pub engine: Option<String>,
    /// Storage type of the weights.
    pub weights: Option<Dtype>,
    /// Storage type of the KV cache.
    pub kv: Option<Dtype>,
    /// The layout of one replica.
    pub parallel: Option<Parallel>,
    /// Replicas; with autoscaling, the most.
    pub replicas: u32,
    /// Devices in them.
    pub devices: u32,
    /// Devices paid for, on average.
    pub mean_devices: f64,
    /// The KV pool of one replica.
    pub kv_tokens: u64,
    /// The most requests running on one replica.
    pub peak_running: u32,
    /// Over the whole run.
    pub preemptions: u64,
    /// Share of input tokens that were not computed, over the whole run.
    pub prefix_hit_rate: f64,
    /// The part of that which came from host memory.
    pub host_hit_rate: f64,
    /// Mean tokens per verification step.
    pub accepted_length: Option<f64>,
    /// Mean share of the KV pool that requests hold.
    pub kv_use: f64,
    /// The largest share in the timeline's samples.
    pub peak_kv_use: f64,
    /// Share of time in steps.
    pub busy: f64,
    /// Useful FLOPs, as a share of what the datasheet allows.
    pub compute_utilization: f64,
    /// Bytes moved, as a share of what the datasheet allows.
    pub bandwidth_utilization: f64,
    /// Share of time that a request waited for KV room.
    pub waiting_for_kv: f64,
    /// Share of time that a request waited for a place in the batch.
    pub waiting_for_batch: f64,
    /// One device's peak FLOP/s in the weights' math type, and its peak bytes per second.
    pub roof: Option<(f64, f64)>,
    /// Steps with prefill.
    pub prefill: Option<PhaseSummary>,
    /// Steps that only decode.
    pub decode: Option<PhaseSummary>,
    /// Its price, if known.
    pub usd_per_hour: Option<f64>,
    /// Device power: the design power during steps, and the idle power between them.
    pub kilowatts: Option<f64>,
    /// The requests that ended here, when they can end in more than one pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub served: Option<Box<Group>>,
}

impl SchedulerStats {
    /// The results of a pool on simulated hardware, from the `activity` and `samples` of a measured `span`.
    pub(crate) fn summarise(
        &self,
        deployment: &Deployment,
        activity: &Activity,
        span: Time,
        samples: &[Sample],
    ) -> PoolSummary {
        let (pool, parallel) = (&deployment.pool, deployment.parallel());
        let hardware = &pool.hardware;
        let billed = (activity.billed as f64).max(1.0);
        let mean_replicas =
            if pool.autoscale.is_some() { billed / span.max(Time::TICK).0 as f64 } else { pool.replicas.into() };
        let mean_devices = mean_replicas * f64::from(parallel.devices());
        let mut step_times = StepTimeModel::new(deployment);
        let mut total = Cost::default();
        let [decode, prefill] = activity.phases.each_ref().map(|sums| {
            let work = (sums.steps > 0).then(|| sums.mean())?;
            // A step's work is that of one device per stage.
            let cost = step_times.explain(&work);
            let per_device = cost * (1.0 / f64::from(parallel.pp));
            total = total + per_device * sums.steps as f64;
            let step_seconds = sums.time as f64 / 1e12 / sums.steps as f64;
            let causes = enum_map! {
                StepCause::Bandwidth => cost.bandwidth,
                StepCause::Compute => cost.compute,
                StepCause::Links => cost.links,
                StepCause::Overhead => cost.overhead,
            };
            let (bound, _) = causes.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
            Some(PhaseSummary {
                time_share: sums.time as f64 / billed,
                step_ms: step_seconds * 1e3,
                tokens_per_step: (sums.all_decodes * u64::from(step_times.width(work.speculating)) + sums.all_prefill)
                    as f64
                    / sums.steps as f64,
                bound,
                causes: causes.map(|_, time| time / cost.seconds().max(f64::MIN_POSITIVE)),
                flops_per_byte: cost.flops / cost.bytes,
                flops_per_s: per_device.flops / step_seconds.max(cost.seconds()),
            })
        });
        let share = |time: u128| (time as f64 / billed).min(1.0);
        let busy = share(activity.phases.iter().map(|sums| sums.time).sum());
        // The mean step stands for all, so its rates are scaled to the time that the steps really took.
        let utilization = |seconds_at_peak: f64| {
            busy * seconds_at_peak / total.seconds().max(f64::MIN_POSITIVE) / f64::from(parallel.pp)
        };
        let of_input = |tokens: u64| tokens as f64 / self.input_tokens.max(1) as f64;
        let watts = hardware.power.map(|power| {
            let idle = hardware.idle_power.map_or(power.0 / 8.0, |idle| idle.0.min(power.0));
            idle + (power.0 - idle) * busy
        });
        PoolSummary {
            role: pool.role,
            model: Some(pool.model.name.clone()),
            hardware: Some(hardware.name.clone()),
            engine: Some(format!(
                "{} {}",
                pool.engine.name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c)),
                pool.engine.version
            )),
            weights: Some(deployment.precision().weights),
            kv: Some(deployment.precision().kv),
            parallel: Some(parallel),
            replicas: pool.most_replicas(),
            devices: pool.most_replicas().saturating_mul(parallel.devices()),
            mean_devices,
            kv_tokens: deployment.kv_tokens(),
            peak_running: self.peak_running,
            preemptions: self.preemptions,
            prefix_hit_rate: of_input(self.cached_tokens),
            host_hit_rate: of_input(self.reloaded_tokens),
            accepted_length: (self.speculated_steps > 0)
                .then(|| self.speculated_tokens as f64 / self.speculated_steps as f64),
            kv_use: samples.iter().map(|sample| sample.kv_use).sum::<f64>().abs() / samples.len().max(1) as f64,
            peak_kv_use: samples.iter().map(|sample| sample.kv_use).fold(0.0, f64::max),
            busy,
            compute_utilization: utilization(total.at_peak),
            bandwidth_utilization: utilization(total.bytes / hardware.bandwidth.0),
            waiting_for_kv: share(activity.blocked[Blocked::KvRoom as usize]),
            waiting_for_batch: share(activity.blocked[Blocked::BatchLimit as usize]),
            roof: Some((hardware.math(deployment.precision().weights).1.0, hardware.bandwidth.0)),
            prefill,
            decode,
            usd_per_hour: hardware.usd_per_hour.map(|price| price * mean_devices),
            kilowatts: watts.map(|watts| watts * mean_devices / 1e3),
            served: None,
        }
    }
}
