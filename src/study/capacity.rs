//! The highest load that a deployment carries within its SLO.

use indexmap::IndexMap;
use serde::Serialize;

use super::sweep::{Job, run_all};
use super::{Load, Study, Sweep, run};
use crate::error::{Error, Result};
use crate::metrics::{Phase, SloMiss, Summary};
use crate::scenario::{Axis, Point, Pool, Scenario, Slo, Source};
use crate::units::percent;

/// The search ends when the loads that hold and fail are this near.
const TOLERANCE: f64 = 0.015;
/// It gives up this far above the stated load, and when requests are so rare that they hardly meet.
const MOST_GROWTH: f64 = 20_000.0;
const IDLE_IN_FLIGHT: f64 = 0.02;
/// A closed loop with no limit on waiting is full once requests spend this share of their time in queues.
const WAITING_SHARE: f64 = 0.1;
/// On hosted APIs alone, it also gives up once a run that holds is this long.
const MOST_REQUESTS: u64 = 1_500_000;
/// The chart shows these multiples of the answer.
const CURVE: [f64; 9] = [0.1, 0.25, 0.4, 0.55, 0.7, 0.85, 1.0, 1.1, 1.25];

/// The result of `capacity`.
#[derive(Debug, Clone, Serialize)]
pub struct Capacity {
    /// The version of this document's format.
    pub format: u32,
    /// For an open loop; 0 if no load meets the SLO.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rate_per_s: Option<f64>,
    /// For a closed loop; likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_concurrency: Option<u32>,
    /// The limit that breaks first; absent if the search found none.
    pub limited_by: Option<String>,
    /// How it breaks, in words.
    pub reason: String,
    /// The run at that load, or at the lowest that was tried.
    pub result: Summary,
    /// The load on the way there, and just beyond.
    pub curve: Sweep,
    /// What the load counts.
    #[serde(skip)]
    pub load: Load,
}

impl Capacity {
    /// The answer, whichever kind of load it is.
    pub fn most(&self) -> f64 {
        self.max_rate_per_s.or(self.max_concurrency.map(f64::from)).unwrap_or(0.0)
    }
}

/// Whether a run carries its load. If no limit covers the queue, a closed loop always would, so it must not just wait.
pub(super) fn carries(result: &Summary, scenario: &Scenario) -> bool {
    let tenants = scenario.all_tenants();
    let limits_waiting = |slo: Slo| [slo.ttft, slo.ttfat, slo.e2e, slo.session].iter().any(Option::is_some);
    let free_to_wait = tenants
        .iter()
        .all(|(_, tenant)| tenant.workload.concurrency.is_some() && !tenant.slo.is_some_and(limits_waiting));
    // At any load, a request waits for the running step and for the one that is planned ahead.
    let phases = result.pools.values().flat_map(|pool| [&pool.prefill, &pool.decode]).flatten();
    let step = phases.map(|phase| phase.step_ms).fold(0.0, f64::max);
    let waited = result.breakdown_ms[Phase::Queue] + result.breakdown_ms[Phase::DecodeQueue] - 2.0 * step;
    let queues = free_to_wait && result.overall.e2e_ms.is_some_and(|e2e| waited > WAITING_SHARE * e2e.mean);
    let requests = &result.overall.requests;
    let refuses = result.overall.slo.is_none() && requests.completed * 20 < requests.offered * 19;
    result.holds() && !queues && !refuses
}

/// Whether more load can break anything: hosted APIs without rate limits take any.
fn has_a_limit(scenario: &Scenario) -> bool {
    let limits = |pool: &Pool| !matches!(pool, Pool::Hosted { hosted } if hosted.rate_limit.is_none());
    scenario.pools.values().any(limits)
        || scenario.gateway.max_in_flight.is_some()
        || scenario.tenants.values().any(|tenant| tenant.rate_limit.is_some())
}

/// The limit that a run breaks, and how.
pub(super) fn breach(result: &Summary) -> (String, String) {
    let tenant = result.tenants.iter().find(|(_, group)| group.slo.as_ref().is_some_and(|slo| !slo.met));
    let slo = tenant.map_or(&result.overall.slo, |(_, group)| &group.slo).as_ref().filter(|slo| !slo.met);
    let whose = tenant.map(|(name, _)| format!(" of {name}")).unwrap_or_default();
    let shortage = result.pools.iter().find_map(|(name, pool)| {
        let short = [(pool.waiting_for_kv, "KV room"), (pool.waiting_for_batch, "places in the batch")]
            .into_iter()
            .find(|(share, _)| *share > 0.02);
        short.map(|(_, what)| format!("; {name} is short of {what}"))
    });
    let bottleneck =
        || result.kv_transfer.as_ref().map(|transfer| format!("; the bottleneck is {}", transfer.bottleneck));
    let cause = shortage.or_else(bottleneck).unwrap_or_default();
    match slo.and_then(|slo| Some((slo.worst()?, slo))) {
        Some((SloMiss::NotServed, slo)) => {
            let reason = result
                .overall
                .requests
                .reasons
                .iter()
                .max_by_key(|(_, count)| **count)
                .map_or_else(String::new, |(reason, _)| reason.to_string());
            (
                "not_served".to_owned(),
                format!("{} of requests{whose} are not served: {reason}", percent(slo.missed[&SloMiss::NotServed])),
            )
        }
        Some((limit, slo)) => (
            limit.to_string(),
            format!(
                "{} of requests{whose} miss the {} limit{cause}",
                percent(slo.missed[&limit]),
                limit.to_string().to_uppercase()
            ),
        ),
        None if result.load == crate::metrics::Stability::Stable => {
            ("throughput".to_owned(), format!("more load only waits, or is refused{cause}"))
        }
        None => ("throughput".to_owned(), format!("the queue keeps growing{cause}")),
    }
}

/// A load that holds and one that does not, each with its run. A run is absent if it could not even finish.
pub(super) struct Bracket {
    pub holds: Option<(f64, Summary)>,
    pub fails: Option<(f64, Option<Summary>)>,
}

/// Doubles or halves the load from `start` until the outcome changes, then bisects.
pub(super) fn search(source: &Source, load: &Load, start: f64, tolerance: f64, study: Study<'_>) -> Result<Bracket> {
    let (mut bracket, scenario) = (Bracket { holds: None, fails: None }, source.resolve()?);
    let mut next = load.rounded(start);
    loop {
        let tried = study.context().step(|| load.applied(source, next).and_then(|source| run(&source)));
        match tried {
            Ok(result) if carries(&result, &scenario) => bracket.holds = Some((next, result)),
            Ok(result) => bracket.fails = Some((next, Some(result))),
            Err(error) if bracket.holds.is_none() && bracket.fails.is_none() => return Err(error),
            Err(Error::Infeasible(_)) if bracket.holds.is_some() => bracket.fails = Some((next, None)),
            Err(_) => return Ok(bracket),
        }
        let tried = next;
        next = load.rounded(match (&bracket.holds, &bracket.fails) {
            (Some((low, _)), Some((high, _))) if high / low > 1.0 + tolerance => (low * high).sqrt(),
            (Some((low, result)), None)
                if has_a_limit(&scenario)
                    && *low < load.stated * MOST_GROWTH
                    && (result.devices > 0 || result.overall.requests.offered < MOST_REQUESTS) =>
            {
                low * if *low > 8.0 * start { 4.0 } else { 2.0 }
            }
            (None, Some((high, Some(result))))
                if load.closed || high * result.overall.e2e_ms.map_or(0.0, |e2e| e2e.mean / 1e3) > IDLE_IN_FLIGHT =>
            {
                high / 2.0
            }
            _ => tried,
        });
        if [bracket.holds.as_ref().map(|(load, _)| *load), bracket.fails.as_ref().map(|(load, _)| *load)]
            .contains(&Some(next))
        {
            return Ok(bracket);
        }
    }
}

/// Finds the highest rate or concurrency at which the cluster keeps up and meets its SLO.
pub fn capacity(source: &Source, study: Study<'_>) -> Result<Capacity> {
    let load = Load::of(source, &source.resolve()?)?;
    let Bracket { holds, fails } = search(source, &load, load.stated, TOLERANCE, study)?;
    let (most, shown) =
        holds.map_or_else(|| (0.0, fails.as_ref().map_or(load.stated, |(load, _)| *load)), |(most, _)| (most, most));
    let (limited_by, reason) = match &fails {
        Some((at, Some(result))) => {
            let (limit, how) = breach(result);
            (Some(limit), format!("At {}, {how}.", load.describe(*at)))
        }
        Some((at, None)) => {
            (Some("throughput".to_owned()), format!("At {}, the queue grows without bound.", load.describe(*at)))
        }
        None => (None, "No limit was found, so it may hold more.".to_owned()),
    };
    let mut loads: Vec<f64> = CURVE
        .iter()
        .filter(|_| fails.is_some())
        .chain(fails.is_none().then_some(&1.0))
        .map(|factor| load.rounded(shown * factor))
        .collect();
    loads.dedup();
    let point = |(index, at): (usize, &f64)| {
        let point = Point { variant: None, set: load.overrides(*at).collect::<IndexMap<_, _>>() };
        Job { index, source: source.at(&point), point }
    };
    let jobs: Vec<Job> = loads.iter().enumerate().map(point).collect();
    let axes = vec![Axis {
        key: jobs[0].point.set.keys()[0].clone(),
        values: jobs.iter().map(|job| job.point.set[0].clone()).collect(),
    }];
    let points = run_all(&jobs, &axes, Study { runs: 1, ..study })?;
    Ok(Capacity {
        format: 1,
        max_rate_per_s: (!load.closed).then_some(most),
        max_concurrency: load.closed.then_some(most as u32),
        limited_by,
        reason,
        result: study.summary(&load.applied(source, shown)?)?,
        curve: Sweep::new(&source.alone(), axes, points),
        load,
    })
}
