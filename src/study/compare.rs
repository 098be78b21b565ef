//! Designs on identical traffic: which wins, by how much, why, and where that flips.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::sweep::{Job, ordered_axes, run_all};
use super::{Load, Study, Sweep, SweepPoint};
use crate::deployment::{ResolvedScenario, RunLength};
use crate::error::{Result, ensure};
use crate::input::document::plain;
use crate::metrics::{Phase, Summary};
use crate::scenario::{Axis, Point, Source};
use crate::units::{Time, figure, percent};

/// Without a sweep, designs are also run at these multiples of the stated load.
const LOAD_FACTORS: [f64; 7] = [0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0];
/// Budgets that differ by less than this share are equal.
const EQUAL_BUDGET: f64 = 0.02;

/// The verdict at one setting.
#[derive(Debug, Clone, Serialize)]
pub struct Verdict {
    /// The setting, in words.
    pub at: String,
    /// The best design.
    pub best: String,
    /// Whether it leads by more than sampling noise and the model's error.
    pub decisive: bool,
    /// The verdict in words.
    pub sentence: String,
}

/// The result of `compare`.
#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    /// The designs at the stated settings.
    #[serde(flatten)]
    pub stated: Sweep,
    /// The same designs at other loads, if nothing was swept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub across_load: Option<Sweep>,
    /// The answer, in a few sentences.
    pub answer: Vec<String>,
    /// The verdict at each setting.
    pub verdicts: Vec<Verdict>,
    /// Reasons to doubt that the comparison is fair.
    pub warnings: Vec<String>,
    /// Each design's name, and the position of its point that the answer is about.
    #[serde(skip)]
    featured: Vec<(String, usize)>,
}

impl Comparison {
    /// Each design that runs, with its result at the setting that the answer is about.
    pub fn featured(&self) -> impl Iterator<Item = (String, &Summary)> {
        self.featured
            .iter()
            .filter_map(|(name, index)| Some((name.clone(), self.stated.points[*index].result.as_ref()?)))
    }
}

/// Runs the variants of one scenario, or several scenarios, on the first one's traffic.
pub fn compare(sources: &[Source], study: Study<'_>) -> Result<Comparison> {
    let (first, mut warnings) = (&sources[0], Vec::new());
    let mut designs: Vec<(Source, Point)> = Vec::new();
    for source in sources {
        let (source, replaced) = source.with_traffic_of(first)?;
        for section in replaced {
            warnings.push(format!(
                "{} has its own `{section}`; that of {} is used for all.",
                source.name(),
                first.name()
            ));
        }
        let mut variants = source.grid()?.variants();
        // A lone variant is compared with the scenario as it stands.
        if sources.len() == 1 && variants.len() == 1 && !variants[0].set.is_empty() {
            variants.insert(0, Point { variant: Some("base".to_owned()), set: IndexMap::new() });
        }
        for mut point in variants {
            if let Some((name, key)) = point.variant.as_ref().zip(point.traffic_key()) {
                warnings.push(format!("The traffic is not identical: `{name}` sets {key}."));
            }
            let file = Some(source.name()).filter(|_| sources.len() > 1 || point.variant.is_none());
            let name = file.into_iter().chain(point.variant).collect::<Vec<_>>().join(": ");
            let taken = designs.iter().any(|(_, other)| other.variant.as_ref() == Some(&name));
            point.variant = Some(if taken { format!("{name} ({})", designs.len() + 1) } else { name });
            designs.push((source.clone(), point));
        }
    }
    ensure!(designs.len() > 1, "there is only one design; give several scenario files, or a `variants` section");
    let settings = first.grid()?.settings()?;
    let stated = run_designs(first, &designs, ordered_axes(first)?, &settings, study)?;
    let across_load = if stated.axes.is_empty() { across_load(first, &designs, study)? } else { None };

    let curves = across_load.as_ref().unwrap_or(&stated);
    let verdicts = verdicts(curves, designs.len());
    let setting = settings.iter().position(|setting| first.states(setting)).unwrap_or(settings.len() / 2);
    let headline = self::verdicts(&stated, designs.len()).swap_remove(setting);
    let featured = designs
        .iter()
        .zip((setting..).step_by(settings.len()))
        .map(|((_, point), index)| (point.variant.clone().unwrap_or_default(), index))
        .collect();
    let verdicts: Vec<Verdict> = verdicts.into_iter().flatten().collect();
    let mut answer = vec![headline.map_or_else(|| "No design can run.".to_owned(), |verdict| verdict.sentence)];
    answer.extend(flips(&verdicts).into_iter().chain(limits(curves)));
    warnings.extend(unequal_budgets(&stated));
    Ok(Comparison { stated, across_load, answer, verdicts, warnings, featured })
}

fn across_load(first: &Source, designs: &[(Source, Point)], study: Study<'_>) -> Result<Option<Sweep>> {
    let loads: Vec<Load> = designs
        .iter()
        .filter_map(|(source, point)| source.at(point).and_then(|own| Load::of(&own, &own.resolve()?)).ok())
        .collect();
    // Designs that set their own load are compared as they stand.
    let Some(load) = loads
        .first()
        .filter(|first| loads.iter().all(|load| (load.closed, load.stated) == (first.closed, first.stated)))
    else {
        return Ok(None);
    };
    let mut settings: Vec<IndexMap<String, Value>> =
        LOAD_FACTORS.iter().map(|factor| load.overrides(load.rounded(load.stated * factor)).collect()).collect();
    settings.dedup();
    let axis = Axis { key: settings[0].keys()[0].clone(), values: settings.iter().map(|set| set[0].clone()).collect() };
    run_designs(first, designs, vec![axis], &settings, study).map(Some)
}

/// Runs each design at each setting. A run's default length depends on the design, so all take the longest.
fn run_designs(
    first: &Source,
    designs: &[(Source, Point)],
    axes: Vec<Axis>,
    settings: &[IndexMap<String, Value>],
    study: Study<'_>,
) -> Result<Sweep> {
    let mut jobs = Vec::new();
    for (source, design) in designs {
        for setting in settings {
            let mut point = design.clone();
            point.set.extend(setting.clone());
            jobs.push(Job { index: jobs.len(), source: source.at(&point), point });
        }
    }
    let lengths = study.each(&jobs, |job| {
        let scenario = job.source.as_ref().ok()?.resolve().ok()?;
        Some(match ResolvedScenario::of(&scenario).ok()?.default_length()? {
            RunLength::Duration(duration) => ("workload.duration", duration.0),
            RunLength::Count(count) if scenario.all_tenants()[0].1.workload.session.is_some() => {
                ("workload.sessions", count)
            }
            RunLength::Count(count) => ("workload.requests", count),
        })
    });
    for (index, job) in jobs.iter_mut().enumerate() {
        let Some((key, own)) = lengths[index] else { continue };
        let alike = lengths
            .iter()
            .skip(index % settings.len())
            .step_by(settings.len())
            .flatten()
            .filter(|(other, _)| *other == key);
        let longest = alike.fold(own, |longest, (_, length)| longest.max(*length));
        let value = if key.ends_with("duration") { json!(Time(longest)) } else { json!(longest) };
        job.source = job.source.as_ref().map_err(Clone::clone).and_then(|source| source.with(key, value));
    }
    let points = run_all(&jobs, &axes, study)?;
    Ok(Sweep::new(first, axes, points))
}

/// One verdict for each setting at which some design runs.
fn verdicts(sweep: &Sweep, designs: usize) -> Vec<Option<Verdict>> {
    let each = sweep.points.len() / designs;
    let judge = |setting: usize| {
        let points: Vec<&SweepPoint> = sweep.points.iter().skip(setting).step_by(each).collect();
        let at: Vec<String> =
            sweep.axes.iter().map(|axis| format!("{} {}", axis.label(), plain(&points[0].set[&axis.key]))).collect();
        let at = at.join(", ");
        let name = |point: &SweepPoint| point.name.strip_suffix(&format!(", {at}")).unwrap_or(&point.name).to_owned();
        verdict(
            &points.iter().filter_map(|point| Some((name(point), point.result.as_ref()?))).collect::<Vec<_>>(),
            at.clone(),
        )
    };
    (0..each).map(judge).collect()
}

/// What designs are ranked by, its value with more being better, and the path of its confidence interval.
fn merit(all: &[(String, &Summary)]) -> (&'static str, fn(&Summary) -> f64, &'static str) {
    let carried = all.iter().filter(|(_, result)| result.holds()).count();
    let goodput = all.iter().any(|(_, result)| result.overall.slo.as_ref().is_some_and(|slo| slo.goodput_per_s > 0.0));
    let only_cost = all.iter().all(|(_, result)| {
        result.scenario.slo().is_some_and(|slo| !slo.has_limits())
            && result.cost.usd_per_million_output_tokens.is_some()
    });
    if only_cost {
        (
            "tokens per dollar",
            |result| 1.0 / result.cost.usd_per_million_output_tokens.unwrap_or(f64::MAX),
            "throughput.output_tokens_per_s",
        )
    } else if carried == 0 && goodput {
        ("goodput", |result| result.overall.slo.as_ref().map_or(0.0, |slo| slo.goodput_per_s), "slo.goodput_per_s")
    } else if all.iter().all(|(_, result)| result.load == crate::metrics::Stability::Overloaded) {
        ("throughput", |result| result.overall.throughput.output_tokens_per_s, "throughput.output_tokens_per_s")
    } else {
        ("mean latency", |result| result.overall.e2e_ms.map_or(0.0, |e2e| 1.0 / e2e.mean), "e2e_ms.mean")
    }
}

fn verdict(all: &[(String, &Summary)], at: String) -> Option<Verdict> {
    let (measure, value, path) = merit(all);
    let mut ranked: Vec<&(String, &Summary)> = all.iter().collect();
    ranked.sort_by(|a, b| b.1.holds().cmp(&a.1.holds()).then(value(b.1).total_cmp(&value(a.1))));
    let &(ref best, winner) = *ranked.first()?;
    let opening = if at.is_empty() { String::new() } else { format!("At {at}: ") };
    let Some(&&(ref second, other)) = ranked.get(1) else {
        return Some(Verdict {
            sentence: format!("{opening}only {best} can run."),
            at,
            best: best.clone(),
            decisive: true,
        });
    };
    let noise = |result: &Summary| {
        let interval = result.noise.as_ref().and_then(|noise| noise.intervals.get(path));
        interval.map_or(2.0 / (result.overall.requests.measured.max(1) as f64).sqrt(), |interval| {
            (interval.high - interval.mean) / interval.mean.max(1e-12)
        })
    };
    let (sampling, model) = (noise(winner).hypot(noise(other)), winner.trust.margin.max(other.trust.margin));
    let ratio = value(winner) / value(other).max(1e-12);
    let attainment = |result: &Summary| result.overall.slo.as_ref().map_or(1.0, |slo| slo.attainment);
    let only_one_holds = winner.holds() && !other.holds();
    let (lead, claim) = match (only_one_holds, other.overall.slo.as_ref().filter(|slo| !slo.met)) {
        (true, Some(slo)) => {
            let claim = format!(
                "it keeps {} of requests within the SLO, against {} for {second}",
                percent(attainment(winner)),
                percent(slo.attainment)
            );
            (attainment(winner) / slo.attainment.max(1e-12) - 1.0, claim)
        }
        (true, None) => (f64::MAX, format!("it keeps up, while {second} is overloaded")),
        _ if measure == "mean latency" => {
            let [ours, theirs] =
                [winner, other].map(|result| Time::from_ms(result.overall.e2e_ms.map_or(0.0, |e2e| e2e.mean)));
            (
                ratio - 1.0,
                format!(
                    "its mean latency is {ours}, {} below {second}'s {theirs}",
                    percent(1.0 - 1.0 / ratio.max(1.0))
                ),
            )
        }
        _ if ratio > 100.0 => (ratio, format!("{second} has next to no {measure}")),
        _ => (ratio - 1.0, format!("it has {} times the {measure} of {second}", figure(ratio))),
    };
    let decisive = lead > sampling.max(model);
    let sentence = if decisive {
        format!("{opening}{best} wins: {claim}{}.", cause(winner, other))
    } else {
        let (doubt, size) = if model >= sampling { ("the model's error", model) } else { ("sampling noise", sampling) };
        format!(
            "{opening}too close to call. {best} leads, as {claim}, but that is within {doubt} of {}.",
            percent(size)
        )
    };
    Some(Verdict { at, best: best.clone(), decisive, sentence })
}

/// The phase in which the winner saves the most time.
fn cause(winner: &Summary, other: &Summary) -> String {
    let savings = winner.breakdown_ms.iter().map(|(phase, time)| (phase, other.breakdown_ms[phase] - time));
    let Some((phase, saved)) = savings.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, saved)| *saved > 0.0) else {
        return String::new();
    };
    let place = match phase {
        Phase::Stalls => "stalled behind other requests' prompts",
        Phase::Queue => "in the queue",
        Phase::DecodeQueue => "waiting for the decode pool",
        Phase::Transfer => "moving KV",
        Phase::Network => "on the network",
        Phase::Gateway => "in front of the engine",
        Phase::Retries => "on failed attempts",
        Phase::Prefill => "in prefill",
        Phase::Decode => "in decode steps",
    };
    format!(", mostly because a request spends {} less {place}", Time::from_ms(saved))
}

/// Where the lead changes hands along the sweep.
fn flips(verdicts: &[Verdict]) -> Option<String> {
    let runs: Vec<&[Verdict]> = verdicts.chunk_by(|a, b| a.best == b.best).collect();
    let describe = |run: &&[Verdict]| {
        let span = if let [only] = run {
            format!("at {}", only.at)
        } else {
            format!("from {} to {}", run[0].at, run[run.len() - 1].at)
        };
        format!(
            "{} leads {span}{}",
            run[0].best,
            if run.iter().any(|verdict| verdict.decisive) { "" } else { " (too close to call)" }
        )
    };
    match runs.len() {
        _ if verdicts.len() < 2 => None,
        1 => Some(format!("The lead never flips: {}.", describe(&runs[0]))),
        2..=4 => Some(format!("The lead flips: {}.", runs.iter().map(describe).collect::<Vec<_>>().join("; "))),
        _ => Some(format!("The lead changes hands {} times; see the table.", runs.len() - 1)),
    }
}

/// The highest load of the sweep that each design carries within the SLO.
fn limits(sweep: &Sweep) -> Option<String> {
    let axis = sweep.axes.first().filter(|axis| axis.is_load() && sweep.series.len() <= 6)?;
    sweep.series.iter().find(|series| series.last_within_slo.is_some())?;
    let limit = |series: &super::Series| {
        let load = series.last_within_slo.map(|index| format!("up to {}", plain(&sweep.points[index].set[&axis.key])));
        format!("{} {}", series.name, load.unwrap_or_else(|| "never".to_owned()))
    };
    Some(format!(
        "Within the SLO, of the loads tried: {}.",
        sweep.series.iter().map(limit).collect::<Vec<_>>().join("; ")
    ))
}

fn unequal_budgets(sweep: &Sweep) -> Option<String> {
    let lines = sweep.lines();
    let designs: Vec<(&str, &Summary)> = lines
        .iter()
        .filter_map(|(name, points)| Some((*name, points.iter().find_map(|point| point.result.as_ref())?)))
        .collect();
    let differ = |of: fn(&Summary) -> f64| {
        let (low, high) = designs
            .iter()
            .map(|(_, result)| of(result))
            .fold((f64::MAX, 0.0_f64), |(low, high), value| (low.min(value), high.max(value)));
        high > low * (1.0 + EQUAL_BUDGET)
    };
    let budget = |(name, result): &(&str, &Summary)| {
        let price =
            result.cost.usd_per_hour.map_or_else(|| "no known price".to_owned(), |usd| format!("${}/h", figure(usd)));
        format!("{name} has {} devices at {price}", figure(result.devices.into()))
    };
    let unequal = differ(|result| result.devices.into()) || differ(|result| result.cost.usd_per_hour.unwrap_or(0.0));
    unequal.then(|| {
        format!("The budgets are unequal: {}.", designs.iter().take(6).map(budget).collect::<Vec<_>>().join("; "))
    })
}
