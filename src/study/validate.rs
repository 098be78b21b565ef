//! Simulates measured points, and reports how far off each one is.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};
use statrs::statistics::{Data, OrderStatistics};

use super::measurement::of_summary;
use super::{Measurement, Metric, Metrics, Study};
use crate::cluster::{Options, simulate};
use crate::deployment::ResolvedScenario;
use crate::error::{Error, Infeasible, Result};
use crate::input::document;
use crate::metrics::trust;
use crate::profile::Batching;
use crate::scenario::{Role, Scenario, Source};

/// Memory shares that are tried in turn, until a measured point's load fits.
const MEMORY_SHARES: [&str; 2] = ["95%", "99%"];

/// The smallest and the largest token budget that any engine has by default.
const LEAST_BUDGET: u32 = 2048;
const MOST_BUDGET: u32 = 16_384;

/// One point's prediction beside its measurement.
#[derive(Debug, Clone, Serialize)]
pub struct Compared {
    /// Its name.
    pub id: String,
    /// The scenario that was simulated.
    pub scenario: Value,
    /// Every metric, unless it was skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicted: Option<Metrics>,
    /// Why it could not be simulated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
    /// What was measured.
    pub measured: Metrics,
    /// Predicted over measured, less one.
    pub error: Metrics,
    /// Its model, hardware, engine, mode and class.
    pub labels: IndexMap<&'static str, String>,
    /// Doubts about the data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// The errors of one metric over some points, as shares.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Spread {
    /// Points with both figures.
    pub points: usize,
    /// Median absolute error.
    pub median: f64,
    /// Its 90th percentile.
    pub p90: f64,
    /// Median signed error.
    pub bias: f64,
}

/// The errors of a group of points.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Errors {
    /// Points in the group.
    pub points: usize,
    /// Those that could not be simulated.
    pub skipped: usize,
    /// By metric.
    pub errors: IndexMap<Metric, Spread>,
}

impl Errors {
    pub(super) fn of<'a>(points: impl Iterator<Item = &'a Compared> + Clone) -> Self {
        let spread = |(metric, _): (Metric, &str)| {
            let signed: Vec<f64> = points.clone().filter_map(|point| point.error.get(&metric).copied()).collect();
            let mut sizes = Data::new(signed.iter().map(|error| error.abs()).collect::<Vec<_>>());
            let points = Some(signed.len()).filter(|&points| points > 0)?;
            Some((
                metric,
                Spread { points, median: sizes.median(), p90: sizes.percentile(90), bias: Data::new(signed).median() },
            ))
        };
        let skipped = points.clone().filter(|point| point.skipped.is_some()).count();
        Self { points: points.clone().count(), skipped, errors: Metric::ALL.into_iter().filter_map(spread).collect() }
    }

    /// The median absolute error of the first of these metrics that was measured.
    pub fn typical(&self, metrics: &[Metric]) -> Option<f64> {
        metrics.iter().find_map(|metric| self.errors.get(metric)).map(|spread| spread.median)
    }
}

/// Errors over all points, and by each label.
#[derive(Debug, Clone, Serialize)]
pub struct Overview {
    /// All points.
    #[serde(flatten)]
    pub all: Errors,
    /// By label, then by its value.
    pub by: IndexMap<&'static str, IndexMap<String, Errors>>,
}

/// The result of `validate`.
#[derive(Debug, Clone, Serialize)]
pub struct Validation {
    /// The version of this document's format.
    pub format: u32,
    /// In the order of the input.
    pub points: Vec<Compared>,
    /// The errors.
    pub summary: Overview,
    /// Doubts about the data.
    pub warnings: Vec<String>,
}

impl Validation {
    pub(super) fn new(points: Vec<Compared>) -> Self {
        let by_label = |label: &'static str| {
            let mut values: Vec<&String> = points.iter().filter_map(|point| point.labels.get(label)).collect();
            values.sort_unstable();
            values.dedup();
            let group = |value: &String| {
                (value.clone(), Errors::of(points.iter().filter(|point| point.labels.get(label) == Some(value))))
            };
            (label, values.into_iter().map(group).collect())
        };
        let summary = Overview {
            all: Errors::of(points.iter()),
            by: ["model", "hardware", "engine", "mode", "class"].map(by_label).into(),
        };
        let warnings = points
            .iter()
            .flat_map(|point| point.warnings.iter().map(|warning| format!("{}: {warning}.", point.id)))
            .collect();
        Self { format: 1, points, summary, warnings }
    }
}

/// A measured point did run, so each limit that it leaves unstated is raised until it is large enough for its load.
///
/// If the engine's flags are not known, neither is its token budget, which is then one prompt beside every decode.
fn accommodate(source: &Source, flags_known: bool) -> Result<Source> {
    let scenario = source.resolve()?;
    let (mut source, workload) = (source.alone(), &scenario.workload);
    let raise = |source: &mut Source, pool: &str, key: &str, value: Value| {
        let mut tree = source.tree()["pools"].clone();
        let stated = !tree[pool]["engine"][key].is_null();
        if !stated {
            document::set(&mut tree[pool], &format!("engine.{key}"), value)?;
        }
        source.set("pools", tree)
    };
    let longest = [&workload.input_tokens, &workload.output_tokens]
        .into_iter()
        .flatten()
        .map(|lengths| lengths.shape.range().1)
        .sum::<f64>();
    for (name, pool) in scenario.served() {
        let (batch, _) = pool.engine.batch_limits(&pool.hardware, pool.speculation.is_some());
        if let Some(clients) = workload.concurrency.filter(|&clients| clients > batch) {
            raise(&mut source, name, "max_batch_size", json!(clients))?;
        }
        let mixes =
            pool.role == Role::Colocated && pool.engine.batching == Batching::Mixed && pool.hardware.pipeline.is_none();
        if let Some((clients, prompts)) =
            workload.concurrency.zip(workload.input_tokens.as_ref()).filter(|_| mixes && !flags_known)
        {
            let decodes = clients * pool.speculation.as_ref().map_or(1, |speculation| speculation.drafts() + 1);
            raise(
                &mut source,
                name,
                "max_batch_tokens",
                json!((prompts.shape.range().1 as u32 + decodes).clamp(LEAST_BUDGET, MOST_BUDGET)),
            )?;
        }
        if longest > pool.model.max_context.into() {
            raise(&mut source, name, "max_context", json!(longest as u32))?;
        }
    }
    let mut roomier = source.clone();
    for share in MEMORY_SHARES {
        let scenario = roomier.resolve()?;
        let setup = ResolvedScenario::of(&scenario);
        let cramped = |index: usize| match &setup {
            Ok(setup) => setup.deployments()[index].as_ref().is_some_and(|deployment| {
                let clients =
                    workload.concurrency.filter(|_| deployment.pool.role != Role::Prefill && share == MEMORY_SHARES[0]);
                let wanted = clients
                    .map_or(1, |clients| clients.div_ceil(deployment.pool.replicas))
                    .min(deployment.max_batch_size);
                deployment.room_for(setup.demand()) < wanted
                    || deployment.kv.units(longest as u32) > deployment.kv.capacity
            }),
            Err(_) => true,
        };
        let names: Vec<&String> =
            scenario.pools.keys().enumerate().filter(|&(index, _)| cramped(index)).map(|(_, name)| name).collect();
        if names.is_empty() {
            break;
        }
        for (name, pool) in scenario.served().filter(|(name, _)| names.contains(name)) {
            let key = if pool.engine.kv_share.0 < 1.0 { "kv_share" } else { "memory_utilization" };
            roomier.set(&format!("pools.{name}"), source.tree()["pools"][name].clone())?;
            raise(&mut roomier, name, key, json!(share))?;
        }
    }
    Ok(roomier)
}

/// Every metric of a scenario.
pub(super) fn predict(scenario: &Scenario) -> Result<Metrics> {
    let summary = simulate(scenario, Options::default(), &mut ())?.summary;
    let requests = &summary.overall.requests;
    match requests.reasons.first() {
        Some((reason, _)) if requests.completed * 2 < requests.offered => {
            Err(Infeasible::MostlyUnserved { reason: reason.to_string() }.into())
        }
        _ => Ok(of_summary(&summary)),
    }
}

fn labels(scenario: &Scenario) -> IndexMap<&'static str, String> {
    let Some((_, pool)) = scenario.served().last() else { return IndexMap::new() };
    let mode = if pool.role == Role::Colocated { "colocated" } else { "disaggregated" };
    IndexMap::from([
        ("model", pool.model.name.clone()),
        ("hardware", pool.hardware.name.clone()),
        ("engine", pool.engine.name.clone()),
        ("mode", format!("{mode}{}", if pool.speculation.is_some() { ", speculative" } else { "" })),
        ("class", trust::class(scenario)),
    ])
}

/// Sets a point's prediction beside its measurement. `resolve` may bring in other constants than the built-in ones.
pub(super) fn compare(
    point: &Measurement,
    source: &Result<Source>,
    resolve: impl Fn(&Source) -> Result<Scenario>,
) -> Compared {
    let scenario = source.as_ref().map_err(Clone::clone).and_then(resolve);
    let predicted = scenario.as_ref().map_err(Clone::clone).and_then(predict);
    let error =
        |(metric, measured): (&Metric, &f64)| Some((*metric, predicted.as_ref().ok()?.get(metric)? / measured - 1.0));
    Compared {
        id: point.id.clone(),
        scenario: source.as_ref().or(point.source.as_ref()).map_or(Value::Null, |source| source.tree().clone()),
        error: point.measured.iter().filter_map(error).collect(),
        skipped: predicted.as_ref().err().map(Error::to_string),
        predicted: predicted.ok(),
        measured: point.measured.clone(),
        labels: scenario.as_ref().map(labels).unwrap_or_default(),
        warnings: point.warnings.clone(),
    }
}

/// A point's scenario, ready to simulate.
pub(super) fn prepared(point: &Measurement) -> Result<Source> {
    accommodate(point.source.as_ref().map_err(Clone::clone)?, point.flags_known)
}

/// Simulates each measured point.
pub fn validate(points: &[Measurement], study: Study<'_>) -> Validation {
    Validation::new(study.each(points, |point| compare(point, &prepared(point), Source::resolve)))
}
