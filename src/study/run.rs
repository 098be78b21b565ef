//! One scenario, run once or on several seeds.

use indexmap::IndexMap;
use rayon::prelude::*;
use serde_json::json;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::cluster::{Observer, Options, Run, simulate};
use crate::context::{Context, Progress};
use crate::error::Result;
use crate::input::document;
use crate::metrics::{Interval, Noise, Summary};
use crate::random::combine;
use crate::scenario::Source;

/// The figures that get a confidence interval.
const INTERVALS: [&str; 12] = [
    "ttft_ms.mean",
    "ttft_ms.p95",
    "ttft_ms.p99",
    "tpot_ms.mean",
    "tpot_ms.p95",
    "tpot_ms.p99",
    "e2e_ms.mean",
    "e2e_ms.p95",
    "e2e_ms.p99",
    "throughput.output_tokens_per_s",
    "slo.attainment",
    "slo.goodput_per_s",
];

/// Settings that every study shares.
#[derive(Clone, Copy)]
pub struct Study<'a> {
    /// Seeds per point. More than one gives confidence intervals.
    pub runs: u32,
    /// Who to tell.
    pub progress: &'a dyn Progress,
}

impl Default for Study<'_> {
    fn default() -> Self {
        Self { runs: 1, progress: &() }
    }
}

/// Runs a scenario once, and summarises it.
pub fn run(source: &Source) -> Result<Summary> {
    Ok(once(source, &mut ())?.summary)
}

fn once(source: &Source, observer: &mut dyn Observer) -> Result<Run> {
    simulate(&source.resolve()?, Options::default(), observer)
}

/// The scenario on its `index`th other seed.
pub(super) fn reseeded(source: &Source, index: u64) -> Result<Source> {
    let seed = source.get("seed").and_then(serde_json::Value::as_u64).unwrap_or(1);
    source.with("seed", combine(seed, index) >> 16)
}

impl Study<'_> {
    /// Runs a scenario on its own seed, and on `runs - 1` others for the confidence intervals.
    pub fn run(&self, source: &Source, observer: &mut dyn Observer) -> Result<Run> {
        let mut first = once(source, observer)?;
        if self.runs > 1 {
            let others = (1..self.runs).into_par_iter().map(|index| run(&reseeded(source, index.into())?));
            let all: Vec<Summary> =
                rayon::iter::once(Ok(first.summary.clone())).chain(others).collect::<Result<_>>()?;
            first.summary.noise = Some(noise(&all));
        }
        Ok(first)
    }

    pub(super) fn context(&self) -> Context<'_> {
        Context::new(self.progress)
    }

    pub(super) fn summary(&self, source: &Source) -> Result<Summary> {
        Ok(self.run(source, &mut ())?.summary)
    }

    /// Maps over `items` in parallel, keeping their order and reporting progress.
    pub(super) fn each<'t, T: Sync, U: Send>(&self, items: &'t [T], work: impl Fn(&'t T) -> U + Sync) -> Vec<U> {
        self.context().each(items, work)
    }
}

/// Student's 95% interval of each figure's mean over the seeds.
fn noise(runs: &[Summary]) -> Noise {
    let trees: Vec<_> = runs.iter().map(|run| json!(run.overall)).collect();
    let count = runs.len() as f64;
    let spread =
        StudentsT::new(0.0, 1.0, count - 1.0).expect("there are two runs or more").inverse_cdf(0.975) / count.sqrt();
    let interval = |path: &str| {
        let values: Vec<f64> = trees.iter().map(|tree| document::get(tree, path)?.as_f64()).collect::<Option<_>>()?;
        let (mean, half) = ((&values).mean(), spread * (&values).std_dev());
        Some((path.to_owned(), Interval { mean, low: (mean - half).max(0.0), high: mean + half }))
    };
    let slo_met = runs.iter().map(|run| run.overall.slo.as_ref().map(|slo| u32::from(slo.met))).sum();
    Noise {
        runs: runs.len() as u32,
        slo_met,
        intervals: INTERVALS.into_iter().filter_map(interval).collect::<IndexMap<_, _>>(),
    }
}
