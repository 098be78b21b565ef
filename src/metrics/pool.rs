//! One pool's results: its utilisation, what bounds its steps, and its price.

use enum_map::{Enum, EnumMap, enum_map};
use serde::{Deserialize, Serialize};
use strum::Display;

use super::group::Group;
use super::record::{HostedRecord, ReplicaSetRecord};
use super::scheduler_stats::{Blocked, StepSums};
use super::timeline::Sample;
use crate::cost::Cost;
use crate::deployment::{Deployment, StepTimeModel};
use crate::profile::{Dtype, Engine, Hardware};
use crate::scenario::{Hosted, Parallel, Role};
use crate::units::{Seconds, Time};

/// What a part of a step's time is spent on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StepCause {
    /// Operators that wait for the devices' memory.
    Bandwidth,
    /// Operators that wait for arithmetic.
    Compute,
    /// Exchanges between devices.
    Links,
    /// Kernel launches and the engine's own work.
    Overhead,
}

/// The steps of one phase.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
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
    /// The mean step's arithmetic intensity, which places it on the roofline.
    pub flops_per_byte: f64,
    /// FLOP/s per device during these steps.
    pub flops_per_s: f64,
}

/// One pool's set-up and results. A hosted pool has no devices, and of the optional fields only its price and `served`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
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
    /// In all replicas; with autoscaling, the most.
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
    /// Steps that compute prompts, whether or not they also decode.
    pub prefill: Option<PhaseSummary>,
    /// Steps that only decode.
    pub decode: Option<PhaseSummary>,
    /// For the devices that were paid for, or for a hosted pool's tokens. Absent if the price is not known.
    pub usd_per_hour: Option<f64>,
    /// Device power: the design power during steps, and the idle power between them.
    pub kilowatts: Option<f64>,
    /// The requests that ended here, when they can end in more than one pool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub served: Option<Box<Group>>,
}

/// The steps of one phase, and the cost of all of them on one device.
struct Steps {
    summary: PhaseSummary,
    cost: Cost,
}

impl Steps {
    /// The mean step stands for all. `billed` is the replicas' time in picoseconds.
    fn of(sums: &StepSums, step_times: &mut StepTimeModel<'_>, stages: u32, billed: f64) -> Option<Self> {
        if sums.steps == 0 {
            return None;
        }
        let (shape, steps) = (sums.mean_step(), sums.steps as f64);
        // A step's work is that of one device per stage.
        let cost = step_times.explain(&shape);
        let per_device = cost * (1.0 / f64::from(stages));
        let step_seconds = sums.time as f64 / 1e12 / steps;
        let tokens = sums.all_decodes * u64::from(step_times.width(shape.speculating)) + sums.all_prefill;
        let causes = enum_map! {
            StepCause::Bandwidth => cost.bandwidth,
            StepCause::Compute => cost.compute,
            StepCause::Links => cost.links,
            StepCause::Overhead => cost.overhead,
        };
        let (bound, _) = causes.into_iter().max_by(|a, b| a.1.0.total_cmp(&b.1.0))?;
        let summary = PhaseSummary {
            time_share: sums.time as f64 / billed,
            step_ms: step_seconds * 1e3,
            tokens_per_step: tokens as f64 / steps,
            bound,
            causes: causes.map(|_, time| time / cost.seconds().max(Seconds(f64::MIN_POSITIVE))),
            flops_per_byte: cost.flops / cost.bytes.0,
            flops_per_s: per_device.flops / step_seconds.max(cost.seconds().0),
        };
        Some(Self { summary, cost: per_device * steps })
    }
}

impl PoolSummary {
    pub(super) fn of_hosted(hosted: &Hosted, record: &HostedRecord, measured: Time) -> Self {
        let is_priced = hosted.usd_per_million_input_tokens.or(hosted.usd_per_million_output_tokens).is_some();
        let usd_per_hour = is_priced.then(|| record.usd * 3600.0 / measured.max(Time::TICK).secs());
        Self { peak_running: record.peak_in_flight, usd_per_hour, ..Self::default() }
    }

    /// `samples` are those of the measured part of the run, which lasted `measured`.
    pub(super) fn of_replicas(
        deployment: &Deployment,
        record: &ReplicaSetRecord,
        measured: Time,
        samples: &[Sample],
    ) -> Self {
        let (pool, parallel, stats) = (&deployment.pool, deployment.parallel(), &record.stats);
        let (hardware, activity) = (&pool.hardware, &stats.activity);
        let billed = (record.billed as f64).max(1.0);
        let mean_replicas =
            if pool.autoscale.is_some() { billed / measured.max(Time::TICK).0 as f64 } else { pool.replicas.into() };
        let mean_devices = mean_replicas * f64::from(parallel.devices());
        let share_of_time = |time: u128| (time as f64 / billed).min(1.0);
        let share_of_input = |tokens: u64| tokens as f64 / stats.input_tokens.max(1) as f64;
        let busy = share_of_time(activity.decode_only.time + activity.with_prefill.time);

        let mut step_times = StepTimeModel::new(deployment);
        let phases = [&activity.decode_only, &activity.with_prefill]
            .map(|sums| Steps::of(sums, &mut step_times, parallel.pp, billed));
        let total = phases.iter().flatten().fold(Cost::default(), |total, steps| total + steps.cost);
        let [decode, prefill] = phases.map(|steps| Some(steps?.summary));
        // The mean steps' rates are scaled to the time that the steps really took.
        let utilization = |at_peak: Seconds| {
            at_peak * busy / total.seconds().max(Seconds(f64::MIN_POSITIVE)) / f64::from(parallel.pp)
        };
        Self {
            mean_devices,
            peak_running: stats.peak_running,
            preemptions: stats.preemptions,
            prefix_hit_rate: share_of_input(stats.cached_tokens),
            host_hit_rate: share_of_input(stats.reloaded_tokens),
            accepted_length: (stats.speculated_steps > 0)
                .then(|| stats.speculated_tokens as f64 / stats.speculated_steps as f64),
            // The sum of no samples is a negative zero.
            kv_use: samples.iter().map(|sample| sample.kv_use).sum::<f64>().abs() / samples.len().max(1) as f64,
            peak_kv_use: samples.iter().map(|sample| sample.kv_use).fold(0.0, f64::max),
            busy,
            compute_utilization: utilization(total.at_peak),
            bandwidth_utilization: utilization(total.bytes / hardware.bandwidth),
            waiting_for_kv: share_of_time(activity.blocked[Blocked::KvRoom]),
            waiting_for_batch: share_of_time(activity.blocked[Blocked::BatchLimit]),
            prefill,
            decode,
            usd_per_hour: hardware.usd_per_hour.map(|price| price * mean_devices),
            kilowatts: mean_watts(hardware, busy).map(|watts| watts * mean_devices / 1e3),
            ..Self::of_setup(deployment)
        }
    }

    /// The fields that are known before the run.
    fn of_setup(deployment: &Deployment) -> Self {
        let (pool, parallel, precision) = (&deployment.pool, deployment.parallel(), deployment.precision());
        let (_, peak_flops) = pool.hardware.math(precision.weights);
        Self {
            role: pool.role,
            model: Some(pool.model.name.clone()),
            hardware: Some(pool.hardware.name.clone()),
            engine: Some(name_and_version(&pool.engine)),
            weights: Some(precision.weights),
            kv: Some(precision.kv),
            parallel: Some(parallel),
            replicas: pool.most_replicas(),
            devices: pool.most_replicas().saturating_mul(parallel.devices()),
            kv_tokens: deployment.kv_tokens(),
            roof: Some((peak_flops.0, pool.hardware.bandwidth.0)),
            ..Self::default()
        }
    }
}

/// Of one device that is in steps for the share `busy` of its time.
fn mean_watts(hardware: &Hardware, busy: f64) -> Option<f64> {
    let design = hardware.power?.0;
    let idle = hardware.idle_power.map_or(design / 8.0, |idle| idle.0.min(design));
    Some(idle + (design - idle) * busy)
}

/// A profile's name may end in a version already, which is then not repeated.
fn name_and_version(engine: &Engine) -> String {
    let name = engine.name.trim_end_matches(|letter: char| letter.is_ascii_digit() || ".-".contains(letter));
    format!("{name} {}", engine.version)
}
