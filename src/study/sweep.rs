//! One scenario at many settings, on this machine or in shards.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Study;
use crate::error::{At, Error, Result, bail, ensure};
use crate::input::document::plain;
use crate::metrics::Summary;
use crate::scenario::{Axis, Point, Source};
use crate::units::Bytes;

const FILE_LIMIT: Bytes = Bytes(2e9);

/// One part of a sweep: every `of`th point.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 0. `of` itself stands for 0, so that job numbers may start at either 0 or 1.
    pub index: usize,
    /// The number of parts.
    pub of: usize,
}

impl std::str::FromStr for Shard {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').and_then(|(index, of)| index.parse().ok().zip(of.parse().ok())) {
            Some((index, of @ 1..)) if index <= of => Ok(Self { index, of }),
            _ => bail!("expected I/N, such as 2/8, with I from 0 to N-1 or from 1 to N"),
        }
    }
}

/// One setting and its result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SweepPoint {
    /// Its variant and swept values, in words.
    pub name: String,
    /// Its position in the whole sweep.
    pub index: usize,
    /// The line of a chart that it lies on: its variant, and its values of all swept keys but the first.
    pub series: String,
    /// Its overrides.
    pub set: IndexMap<String, Value>,
    /// Unless it cannot run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Summary>,
    /// Why it cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub infeasible: Option<String>,
}

/// The marked points of one line, by their positions in the whole sweep.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// Its name.
    pub name: String,
    /// Along a load, the point with the most throughput per unit of latency, if latency outgrows throughput after it.
    pub knee: Option<usize>,
    /// The last point that is stable and meets the SLO.
    pub last_within_slo: Option<usize>,
}

/// The result of `sweep`, or of one shard of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    /// The version of this document's format.
    pub format: u32,
    /// The scenario's name.
    pub name: String,
    /// The swept keys. The first is the x-axis: the load, if it is swept.
    pub axes: Vec<Axis>,
    /// The number of points in the whole sweep.
    pub size: usize,
    /// Set if these are not all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// In order.
    pub points: Vec<SweepPoint>,
    /// In order of first appearance.
    pub series: Vec<Series>,
    /// The scenario with its sweep and variants.
    pub scenario: Source,
}

/// A point to run, with its place in the sweep.
pub(super) struct Job {
    pub index: usize,
    pub point: Point,
    pub source: Result<Source>,
}

/// The swept keys, with a load first.
pub(super) fn ordered_axes(source: &Source) -> Result<Vec<Axis>> {
    Ok(source.grid()?.axes())
}

/// Runs each job. If the input is wrong for all of a variant or of a swept value, that is the user's mistake and not a finding.
pub(super) fn run_all(jobs: &[Job], axes: &[Axis], study: Study<'_>) -> Result<Vec<SweepPoint>> {
    let results = study.each(jobs, |job| study.summary(job.source.as_ref().map_err(Clone::clone)?));
    let describe = |job: &Job, axes: &[Axis]| {
        let values =
            axes.iter().filter_map(|axis| Some(format!("{} {}", axis.label(), plain(job.point.set.get(&axis.key)?))));
        job.point.variant.iter().cloned().chain(values).collect::<Vec<_>>().join(", ")
    };
    for (job, error) in jobs.iter().zip(&results).filter_map(|(job, result)| {
        Some((job, result.as_ref().err().filter(|error| matches!(error, Error::Input(_)))?))
    }) {
        let all_wrong = |alike: &dyn Fn(&Job) -> bool| {
            jobs.iter().zip(&results).all(|(other, result)| !alike(other) || matches!(result, Err(Error::Input(_))))
        };
        let same_value = |axis: &Axis, other: &Job| other.point.set.get(&axis.key) == job.point.set.get(&axis.key);
        if all_wrong(&|other| other.point.variant == job.point.variant)
            || axes.iter().any(|axis| all_wrong(&|other| same_value(axis, other)))
        {
            return Err(error.clone().at(format_args!("at `{}`", describe(job, axes))));
        }
    }
    let point = |(job, result): (&Job, Result<Summary>)| SweepPoint {
        name: describe(job, axes),
        index: job.index,
        series: describe(job, axes.get(1..).unwrap_or_default()),
        set: job.point.set.clone(),
        infeasible: result.as_ref().err().map(Error::to_string),
        result: result.ok(),
    };
    Ok(jobs.iter().zip(results).map(point).collect())
}

impl Sweep {
    pub(super) fn new(source: &Source, axes: Vec<Axis>, points: Vec<SweepPoint>) -> Self {
        let (name, scenario) = (source.name(), source.clone());
        Self { format: 1, name, axes, size: points.len(), shard: None, points, series: Vec::new(), scenario }.marked()
    }

    /// The points of each series, in order.
    pub fn lines(&self) -> IndexMap<&str, Vec<&SweepPoint>> {
        let mut lines: IndexMap<&str, Vec<&SweepPoint>> = IndexMap::new();
        self.points.iter().for_each(|point| lines.entry(&point.series).or_default().push(point));
        lines
    }

    fn marked(mut self) -> Self {
        let along_load = self.axes.first().is_some_and(Axis::is_load);
        let mark = |(name, points): (&str, Vec<&SweepPoint>)| {
            let ran: Vec<(usize, &Summary)> =
                points.iter().filter_map(|point| Some((point.index, point.result.as_ref()?))).collect();
            let power = |result: &Summary| {
                result.overall.e2e_ms.map_or(0.0, |e2e| result.overall.throughput.output_tokens_per_s / e2e.mean)
            };
            let knee = ran.iter().max_by(|a, b| power(a.1).total_cmp(&power(b.1))).map(|(index, _)| *index);
            Series {
                name: name.to_owned(),
                knee: knee.filter(|&knee| along_load && ran.last().is_some_and(|(last, _)| *last != knee)),
                last_within_slo: ran
                    .iter()
                    .rfind(|(_, result)| result.overall.slo.is_some() && result.holds())
                    .map(|(index, _)| *index),
            }
        };
        self.series = self.lines().into_iter().map(mark).collect();
        self
    }

    /// Reads what `sweep` wrote, and joins shards into the whole.
    pub fn merge(paths: &[PathBuf]) -> Result<Self> {
        let mut whole: Option<Self> = None;
        for path in paths {
            let text = crate::input::read_text(path, FILE_LIMIT)?;
            let part: Self =
                serde_json::from_str(&text).at(format_args!("{}: this is not a result of `sweep`", path.display()))?;
            ensure!(part.format == 1, "{}: this release reads format 1, not {}", path.display(), part.format);
            match &mut whole {
                None => whole = Some(part),
                Some(whole) => {
                    let same = whole.scenario == part.scenario && whole.size == part.size;
                    ensure!(same, "{}: it comes from another scenario than {}", path.display(), paths[0].display());
                    whole.points.extend(part.points);
                }
            }
        }
        let Some(mut whole) = whole else { bail!("there are no files to merge") };
        whole.points.sort_by_key(|point| point.index);
        whole.points.dedup_by_key(|point| point.index);
        if let Some(missing) =
            (0..whole.size).find(|&index| whole.points.get(index).is_none_or(|point| point.index != index))
        {
            let shard = whole
                .shard
                .map(|shard| format!("; point {missing} is in shard {}/{}", missing % shard.of.max(1), shard.of));
            bail!(
                "{} of {} points are missing{}",
                whole.size.saturating_sub(whole.points.len()),
                whole.size,
                shard.unwrap_or_default()
            );
        }
        Ok(Self { shard: None, ..whole }.marked())
    }
}

/// Runs every combination of the swept values once per variant, or one shard of them.
pub fn sweep(source: &Source, shard: Option<Shard>, study: Study<'_>) -> Result<Sweep> {
    let (axes, points) = (ordered_axes(source)?, source.grid()?.points()?);
    ensure!(
        !axes.is_empty() || points[0].variant.is_some(),
        "there is nothing to vary; add a `sweep` section, or `--vary workload.rate=2/s,4/s,8/s`"
    );
    let size = points.len();
    let own = points
        .into_iter()
        .enumerate()
        .filter(|(index, _)| shard.is_none_or(|shard| index % shard.of == shard.index % shard.of));
    let jobs: Vec<Job> = own.map(|(index, point)| Job { index, source: source.at(&point), point }).collect();
    let points = run_all(&jobs, &axes, study)?;
    let whole = Sweep::new(source, axes, points);
    Ok(if shard.is_some() { Sweep { size, shard, series: Vec::new(), ..whole } } else { whole })
}
