//! Results in words, as several reports need them.

use crate::metrics::{Distribution, Group, PoolSummary, Stability, Summary, Trust};
use crate::scenario::{Load, Slo};
use crate::units::{Time, figure, percent};

pub(super) fn count(count: impl Into<u64>) -> String {
    figure(count.into() as f64)
}

pub(super) fn time(milliseconds: f64) -> String {
    if milliseconds > 0.0 { Time::from_ms(milliseconds).to_string() } else { "0".to_owned() }
}

pub(super) fn usd(amount: f64) -> String {
    if (0.1..100.0).contains(&amount) { format!("${amount:.2}") } else { format!("${}", figure(amount)) }
}

/// A figure for a table's cell.
pub(super) fn cell<T>(value: Option<T>, write: impl Fn(T) -> String) -> String {
    value.map_or_else(|| "-".to_owned(), write)
}

/// A price, marked if it rests on an estimate.
pub(super) fn price(result: &Summary, amount: Option<f64>) -> String {
    cell(amount, |amount| format!("{}{}", usd(amount), if result.cost.price_is_estimate { " (est.)" } else { "" }))
}

/// The SLO that a result was judged by; with tenants, the one that they share.
pub(super) fn slo(result: &Summary) -> Option<Slo> {
    result.scenario.slo()
}

/// The percentile that tables and charts show: the SLO's, or the next that is kept.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Tail {
    P50,
    P90,
    P95,
    P99,
}

impl Tail {
    pub(super) fn of(result: Option<&Summary>) -> Self {
        match result.and_then(|result| result.overall.slo.as_ref()).map_or(95.0, |slo| slo.percentile) {
            ..=50.0 => Self::P50,
            ..=90.0 => Self::P90,
            ..=95.0 => Self::P95,
            _ => Self::P99,
        }
    }

    pub(super) fn value(self, distribution: Distribution) -> f64 {
        match self {
            Self::P50 => distribution.p50,
            Self::P90 => distribution.p90,
            Self::P95 => distribution.p95,
            Self::P99 => distribution.p99,
        }
    }

    pub(super) fn header(self) -> [String; 5] {
        [
            format!("TTFT {self}"),
            format!("TPOT {self}"),
            format!("E2E {self}"),
            "tokens/s".to_owned(),
            "in SLO".to_owned(),
        ]
    }

    pub(super) fn cells(self, group: &Group) -> [String; 5] {
        let [ttft, tpot, e2e] = [group.ttft_ms, group.tpot_ms, group.e2e_ms]
            .map(|latency| cell(latency.map(|latency| self.value(latency)), time));
        [
            ttft,
            tpot,
            e2e,
            figure(group.throughput.output_tokens_per_s),
            cell(group.slo.as_ref(), |slo| percent(slo.attainment)),
        ]
    }
}

pub(super) fn pool(pool: &PoolSummary) -> String {
    let (Some(model), Some(hardware), Some(parallel), Some(weights)) =
        (&pool.model, &pool.hardware, pool.parallel, pool.weights)
    else {
        return "a hosted API".to_owned();
    };
    format!("{model} ({weights}) on {} x {hardware} ({} x {parallel})", count(pool.devices), pool.replicas)
}

/// Each pool's replicas, in few words.
pub(super) fn devices(result: &Summary) -> String {
    let replicas =
        |pool: &PoolSummary| Some(format!("{} x {} {}", pool.replicas, pool.hardware.as_ref()?, pool.parallel?));
    result
        .pools
        .values()
        .map(|pool| replicas(pool).unwrap_or_else(|| "hosted API".to_owned()))
        .collect::<Vec<_>>()
        .join(" + ")
}

pub(super) fn cluster(result: &Summary) -> String {
    let named = |(name, own): (&String, &PoolSummary)| {
        if result.pools.len() > 1 { format!("{name}: {}", pool(own)) } else { pool(own) }
    };
    result.pools.iter().map(named).collect::<Vec<_>>().join("; ")
}

/// The mean lengths, and the load unless it is to be left out.
pub(super) fn traffic(result: &Summary, with_load: bool) -> String {
    let (all, workload) = (&result.overall, result.scenario.workload());
    let mean = |tokens: u64| figure((tokens as f64 / all.requests.completed.max(1) as f64).round());
    let load = match (workload.load(), result.traces.first()) {
        _ if !result.tenants.is_empty() => format!("{} tenants, ", result.tenants.len()),
        _ if !with_load => String::new(),
        (Some(Load::Clients(clients)), _) => format!("concurrency {clients}, "),
        (Some(Load::Rate(rate)), _) if workload.session.is_some() => format!("{} sessions/s, ", figure(rate.0)),
        (Some(Load::Rate(rate)), _) => format!("{rate}, "),
        (None, Some(trace)) => format!("{} trace at {}/s, ", trace.format, figure(trace.rate())),
        (None, None) => String::new(),
    };
    format!("{load}{} tokens in and {} out on average", mean(all.tokens.input), mean(all.tokens.output))
}

pub(super) fn setup(result: &Summary) -> String {
    format!("{}; {}", cluster(result), traffic(result, true))
}

pub(super) fn status(result: &Summary) -> &'static str {
    match (result.load, &result.overall.slo) {
        (Stability::Overloaded, _) => "overloaded",
        (Stability::Down, _) => "down",
        (_, Some(slo)) if slo.met && !result.holds() => "fails in the long run",
        (_, Some(_)) if !result.holds() => "misses SLO",
        _ => "ok",
    }
}

pub(super) fn trust(trust: &Trust) -> String {
    let errors = [("TPOT", trust.tpot_error), ("TTFT", trust.ttft_error)]
        .into_iter()
        .filter_map(|(name, error)| Some(format!("{name} {}", percent(error?))));
    let estimate = match trust.estimates.as_slice() {
        [] => "",
        [crate::profile::Estimate::Load] => " Speed with more than one user is an estimate.",
        _ => " Its speeds are estimates.",
    };
    match trust.points {
        0 if trust.margin == 0.0 => "These results follow from the API's figures that the scenario gives.".to_owned(),
        0 => format!("Unvalidated: no measurement covers this class ({}).{estimate}", trust.class),
        points => format!(
            "Typical error: {} ({}; {points} measured points). Sampling noise comes on top.{estimate}",
            errors.collect::<Vec<_>>().join(", "),
            trust.class
        ),
    }
}
