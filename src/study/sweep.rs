//! One scenario at many settings, on this machine or in shards.

use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::layouts::SharedLayouts;
use super::origin::{Origin, check_traces};
use super::points::{Job, SweepPoint, run_points};
use super::run::Study;
use crate::error::{At, Error, Result, bail, ensure};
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

/// The marked points of one line, by their positions in the whole sweep.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Series {
    /// Its variant and its fixed values, in words.
    pub name: String,
    /// Along a load, the point with the most throughput per unit of latency, if latency outgrows throughput after it.
    pub knee: Option<usize>,
    /// The last point that is stable and meets the SLO.
    pub last_within_slo: Option<usize>,
}

/// The result of `sweep`, or of one shard of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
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
    /// Only a shard has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<Origin>,
    /// Variant by variant, with the file's first swept key changing fastest.
    pub points: Vec<SweepPoint>,
    /// In order of first appearance.
    pub series: Vec<Series>,
    /// The scenario with its sweep and variants.
    pub scenario: Source,
}

impl Sweep {
    pub(super) fn new(source: &Source, axes: Vec<Axis>, points: Vec<SweepPoint>) -> Self {
        let (name, scenario) = (source.name(), source.clone());
        Self {
            format: 1,
            name,
            axes,
            size: points.len(),
            shard: None,
            origin: None,
            points,
            series: Vec::new(),
            scenario,
        }
        .marked()
    }

    /// The points that could run, each with its result.
    pub fn results(&self) -> impl Iterator<Item = (&SweepPoint, &Summary)> + Clone {
        self.points.iter().filter_map(|point| Some((point, point.result.as_ref()?)))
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
                    if whole.shard.is_some() && part.shard.is_some() {
                        Origin::check_same(whole.origin.as_ref(), part.origin.as_ref()).at(format_args!(
                            "{} does not belong with {}",
                            path.display(),
                            paths[0].display()
                        ))?;
                    }
                    whole.points.extend(part.points);
                }
            }
        }
        let Some(mut whole) = whole else { bail!("there are no files to merge") };
        check_traces(&whole.points)?;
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
        Ok(Self { shard: None, origin: None, ..whole }.marked())
    }
}

/// Runs every combination of the swept values once per variant, or one shard of them.
pub fn sweep(source: &Source, shard: Option<Shard>, study: Study<'_>) -> Result<Sweep> {
    let (runner, grid) = (study.runner(), source.grid()?);
    let (axes, points) = (grid.axes(), grid.points()?);
    ensure!(
        !axes.is_empty() || points[0].variant.is_some(),
        "there is nothing to vary; add a `sweep` section, or `--vary workload.rate=2/s,4/s,8/s`"
    );
    let origin = shard.map(|_| Origin::new(source, study.runs));
    let (size, settings) = (points.len(), grid.settings()?);
    let layouts_of = |variant: &Point| {
        SharedLayouts::new(&axes, &settings, |setting| source.at(&variant.and(setting))?.resolve(), &runner)
    };
    let layouts: Vec<SharedLayouts<'_>> = grid.variants().iter().map(layouts_of).collect();
    let mut jobs = Job::numbered(points);
    if let Some(shard) = shard {
        jobs.retain(|job| job.index % shard.of == shard.index % shard.of);
    }
    let run = |job: &Job| {
        let (variant, setting) = (job.index / settings.len(), job.index % settings.len());
        let scenario = layouts[variant].apply(source.at(&job.point)?.resolve()?, &settings[setting]);
        runner.reported(&runner.resolve(scenario)?)
    };
    let points = run_points(&jobs, &axes, &runner.context, run)?;
    let whole = Sweep::new(source, axes, points);
    Ok(if shard.is_some() { Sweep { size, shard, origin, series: Vec::new(), ..whole } } else { whole })
}
