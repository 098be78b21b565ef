//! What physics says of one kind of replica before any simulation. No bound rules out a design that could hold.

use crate::bisect::largest_passing;
use crate::deployment::{BatchShape, Demand, Deployment, ResolvedTenant, StepTimeModel};
use crate::scenario::Role;
use crate::units::{Seconds, Time};

/// Requests can take this share of the time that their mean does, as their lengths and their neighbours vary.
const BOUND_SLACK: f64 = 0.85;
/// A larger prefill step is no more efficient.
const LARGEST_PREFILL: u32 = 1 << 16;

/// What the bounds know of the traffic.
pub(super) struct Traffic<'a> {
    pub demand: &'a Demand,
    /// Set if there is one workload and all of it reaches the planned pools, so that its mean request stands for all.
    pub only_tenant: Option<&'a ResolvedTenant>,
}

/// A limit of the SLO that one request misses on an idle replica, so that no number of replicas can meet it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Unreachable {
    /// The shortest prompt `takes` longer than the `limit` on the first token.
    FirstToken { takes: Time, limit: Time },
    /// Each output token `takes` longer than the `limit` on TPOT.
    EachToken { takes: Time, limit: Time },
}

#[derive(Debug, Clone)]
pub(super) struct Bounds {
    pub unreachable: Option<Unreachable>,
    /// The most load that one replica can carry, in the scenario's unit; infinite if nothing can be said.
    pub load_per_replica: f64,
    /// The largest batch that keeps TPOT within the SLO.
    pub batch: u32,
    /// The time for a lone request's prompt, and for each of its tokens.
    pub lone_prefill: Seconds,
    pub lone_token: Seconds,
}

impl Bounds {
    pub(super) fn of(deployment: &Deployment, traffic: &Traffic<'_>) -> Self {
        let (demand, mut step_times) = (traffic.demand, StepTimeModel::new(deployment));
        let token_limit =
            traffic.only_tenant.and_then(|tenant| tenant.slo?.tpot).map_or(Seconds(f64::MAX), Time::seconds);
        let too_many = deployment.room_for(demand).saturating_mul(2).min(deployment.max_batch_size).max(1) + 1;
        let batch =
            largest_passing(1, too_many.into(), |batch| step_times.token_time(batch as u32, demand) <= token_limit)
                as u32;
        let steady = traffic.only_tenant.filter(|tenant| tenant.rate().is_some() && !tenant.workload.is_shaped());
        let seconds = seconds_per_request(deployment, &mut step_times, demand, batch);
        Self {
            unreachable: unreachable(deployment.pool.role, &mut step_times, traffic),
            load_per_replica: steady
                .map_or(f64::INFINITY, |tenant| 1.0 / (BOUND_SLACK * seconds.0 * tenant.task_shape().calls())),
            batch,
            lone_prefill: step_times.lone_prefill(demand.input_tokens as u32),
            lone_token: step_times.token_time(1, demand),
        }
    }
}

fn unreachable(role: Role, step_times: &mut StepTimeModel<'_>, traffic: &Traffic<'_>) -> Option<Unreachable> {
    let tenant = traffic.only_tenant?;
    let slo = tenant.slo?;
    let per_token = step_times.token_time(1, traffic.demand);
    if let Some(limit) = slo.tpot
        && role != Role::Prefill
        && per_token * BOUND_SLACK > limit.seconds()
    {
        return Some(Unreachable::EachToken { takes: Time::from(per_token), limit });
    }
    let shortest = tenant.workload.input_tokens.as_ref().map_or(1.0, |lengths| lengths.shape.range().0);
    let takes = Time::from(step_times.lone_prefill(shortest as u32));
    let limit = slo.ttft.into_iter().chain(slo.ttfat).min()?;
    let computes_whole_prompts = role != Role::Decode && !traffic.demand.shares_prefixes;
    (computes_whole_prompts && takes > limit).then_some(Unreachable::FirstToken { takes, limit })
}

/// A replica's time for one mean request, when its steps are as full as they can be.
fn seconds_per_request(
    deployment: &Deployment,
    step_times: &mut StepTimeModel<'_>,
    demand: &Demand,
    batch: u32,
) -> Seconds {
    let ranks = deployment.parallel().ranks();
    let tokens = step_times.prefill_budget(0).min(LARGEST_PREFILL);
    let full = BatchShape { prefill: tokens, all_prefill: tokens * ranks, ..BatchShape::default() };
    let prefill = step_times.time(&full).duration.seconds() * demand.input_tokens / f64::from(tokens * ranks);
    let decode = step_times.token_time(batch, demand) * demand.output_tokens / f64::from(batch);
    // A prefix cache can spare any part of the prompt.
    match (deployment.pool.role, demand.shares_prefixes) {
        (Role::Prefill, false) => prefill,
        (Role::Prefill, true) => Seconds::ZERO,
        (Role::Colocated, false) => prefill.max(decode).max((prefill + decode) * BOUND_SLACK),
        _ => decode,
    }
}
