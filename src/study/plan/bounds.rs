//! What physics says of one kind of replica before any simulation. Every bound errs on the side of hope.

use crate::deployment::{BatchShape, Demand, Deployment, StepTimeModel};
use crate::scenario::{Role, Scenario, Shape};
use crate::study::Load;
use crate::units::Time;

/// Requests can beat a mean by this much, as their lengths and their neighbours vary.
const HOPE: f64 = 0.85;

#[derive(Debug, Clone)]
pub(super) struct Bounds {
    /// Why no number of replicas can meet the SLO.
    pub impossible: Option<String>,
    /// The most load that one replica can carry, in the scenario's unit.
    pub load_per_replica: f64,
    /// The largest batch that keeps TPOT within the SLO.
    pub batch: u32,
    /// Seconds for a lone request's prompt, and for each of its tokens.
    pub lone_prefill: f64,
    pub lone_token: f64,
}

/// `alone` says that no other pool takes a share of the requests.
pub(super) fn of(deployment: &Deployment, scenario: &Scenario, demand: &Demand, load: &Load, alone: bool) -> Bounds {
    let (role, mut step_times) = (deployment.pool.role, StepTimeModel::new(deployment));
    let tenants = scenario.all_tenants();
    // With one plain workload that all reaches this pool, its mean request stands for all.
    let plain = alone && tenants.len() == 1 && scenario.gateway.semantic_cache.is_none();
    let (workload, slo) = (&tenants[0].1.workload, tenants[0].1.slo.filter(|_| plain));
    let mut impossible = None;

    let typical = match workload.input_tokens.as_ref().map(|lengths| &lengths.shape) {
        Some(&Shape::Fixed(tokens)) => tokens,
        Some(shape) => shape.range().0,
        None => 1.0,
    };
    let first_token = slo.and_then(|slo| slo.ttft.into_iter().chain(slo.ttfat).min());
    let lone = Time::from_secs(step_times.lone_prefill(typical as u32));
    if let Some(limit) = first_token.filter(|&limit| role != Role::Decode && !demand.shares_prefixes && lone > limit) {
        impossible = Some(format!(
            "one prompt alone takes {lone} to prefill, above the limit of {limit}, so more replicas cannot help"
        ));
    }
    let token_limit = slo.and_then(|slo| slo.tpot).map_or(f64::MAX, Time::secs);
    let alone_per_token = step_times.token_time(1, demand);
    if role != Role::Prefill && alone_per_token * HOPE > token_limit {
        let (time, limit) = (Time::from_secs(alone_per_token), Time::from_secs(token_limit));
        impossible = Some(format!(
            "one request alone takes {time} a token, above the limit of {limit}, so more replicas cannot help"
        ));
    }

    let (mut batch, mut too_many) =
        (1, deployment.room_for(demand).saturating_mul(2).min(deployment.max_batch_size) + 1);
    while too_many - batch > 1 {
        let middle = u32::midpoint(batch, too_many);
        *(if step_times.token_time(middle, demand) <= token_limit { &mut batch } else { &mut too_many }) = middle;
    }
    let ranks = deployment.parallel().ranks();
    let tokens = step_times.prefill_budget(0).min(1 << 16);
    let full = BatchShape { prefill: tokens, all_prefill: tokens * ranks, ..BatchShape::default() };
    let prefill = demand.input_tokens * step_times.time(&full).0.secs() / f64::from(tokens * ranks);
    let decode = demand.output_tokens * step_times.token_time(batch, demand) / f64::from(batch);
    let seconds = match role {
        Role::Prefill if !demand.shares_prefixes => prefill,
        Role::Colocated if !demand.shares_prefixes => prefill.max(decode).max(HOPE * (prefill + decode)),
        Role::Prefill => 0.0,
        _ => decode,
    };
    let calls =
        workload.session.as_ref().map_or(1.0, |session| session.turns.shape.mean() * f64::from(session.parallel_calls));
    let steady = plain && !load.closed && !workload.is_shaped();
    let load_per_replica = if steady { 1.0 / (HOPE * seconds * calls) } else { f64::INFINITY };
    Bounds {
        impossible,
        load_per_replica,
        batch,
        lone_prefill: step_times.lone_prefill(demand.input_tokens as u32),
        lone_token: alone_per_token,
    }
}
