//! Which design is best at one setting, and whether its lead is beyond doubt.

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::metrics::{Interval, Phase, SloSummary, Stability, Summary};
use crate::scenario::Point;
use crate::study::figure::Figure;
use crate::study::sweep::Sweep;
use crate::study::verdict::carries_load;
use crate::units::Time;

/// The verdict at one setting.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The swept values, in words; empty if nothing is swept.
    pub at: String,
    /// The name of the design that leads.
    pub best: String,
    /// How it stands against the next; absent if no other design can run.
    pub margin: Option<Margin>,
}

/// The lead of the best design over the next.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Margin {
    /// The name of the next design.
    pub runner_up: String,
    /// What the best design does better.
    pub advantage: Advantage,
    /// The phase in which it saves a request the most time, and that time.
    pub saving: Option<(Phase, Time)>,
    /// The share by which it is ahead, in the mean over seeds.
    pub lead: f64,
    /// The share by which chance could put it ahead, at 95% confidence.
    pub sampling_noise: f64,
    /// The share by which the model may be off.
    pub model_error: f64,
}

/// What one design does better than another.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Advantage {
    /// Only it meets the SLO. The shares are the two attainments.
    MeetsSlo { ours: f64, theirs: f64 },
    /// Only it serves nearly all requests. The shares are those that each serves.
    ServesMore { ours: f64, theirs: f64 },
    /// Only it keeps up with the load.
    KeepsUp,
    /// Its mean end-to-end latency is lower, by this `ratio` of theirs to ours.
    Faster { ours: Time, theirs: Time, ratio: f64 },
    /// It has `ratio` times as much of a `merit`.
    More { merit: Merit, ratio: f64 },
}

/// What designs are ranked by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Merit {
    /// If the SLO limits no latency, and all prices are known.
    TokensPerDollar,
    /// If no design carries the load.
    Goodput,
    /// If none carries it, and there is no goodput to go by.
    Throughput,
    /// Otherwise: the reciprocal of the mean end-to-end latency.
    Speed,
}

impl Verdict {
    /// Whether the lead is more than sampling noise and the model's error.
    pub fn is_decisive(&self) -> bool {
        self.margin.as_ref().is_none_or(|margin| margin.lead > margin.sampling_noise.max(margin.model_error))
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut verdict = serializer.serialize_struct("Verdict", 4)?;
        verdict.serialize_field("at", &self.at)?;
        verdict.serialize_field("best", &self.best)?;
        verdict.serialize_field("decisive", &self.is_decisive())?;
        verdict.serialize_field("sentence", &self.to_string())?;
        verdict.end()
    }
}

impl Advantage {
    /// What decides between two designs, and the figure in which that shows.
    fn of(winner: &Summary, other: &Summary, merit: Merit) -> (Self, Figure) {
        let ratio = merit.of(winner) / merit.of(other).max(1e-12);
        let [ours, theirs] = [winner, other].map(|result| result.overall.requests.served_share());
        let only_winner_carries = carries_load(winner) && !carries_load(other);
        let misses_slo = |slo: &SloSummary| !slo.met || other.load == Stability::Stable;
        if only_winner_carries && other.overall.slo.as_ref().is_some_and(misses_slo) {
            let [ours, theirs] = [winner, other].map(|result| estimate(Figure::Attainment, result).mean);
            (Self::MeetsSlo { ours, theirs }, Figure::Attainment)
        } else if only_winner_carries && ours > theirs {
            (Self::ServesMore { ours, theirs }, Figure::OutputTokenRate)
        } else if only_winner_carries {
            (Self::KeepsUp, Figure::E2eMean)
        } else if merit == Merit::Speed {
            let [ours, theirs] = [winner, other].map(|result| Time::from_ms(estimate(Figure::E2eMean, result).mean));
            (Self::Faster { ours, theirs, ratio }, Figure::E2eMean)
        } else {
            (Self::More { merit, ratio }, merit.figure())
        }
    }
}

/// A figure over the seeds. It is zero if some seed has no sample of it.
fn estimate(figure: Figure, result: &Summary) -> Interval {
    figure.interval(result).unwrap_or(Interval { mean: 0.0, low: 0.0, high: 0.0 })
}

/// The winner's lead in a figure, and the noise in that lead, both as shares of the smaller of the two values.
fn lead_and_noise(figure: Figure, winner: &Summary, other: &Summary) -> (f64, f64) {
    let (ours, theirs) = (estimate(figure, winner), estimate(figure, other));
    let ahead = if is_better_low(figure) { theirs.mean - ours.mean } else { ours.mean - theirs.mean };
    let base = ours.mean.min(theirs.mean).max(1e-12);
    (ahead / base, (ours.high - ours.mean).hypot(theirs.high - theirs.mean) / base)
}

fn is_better_low(figure: Figure) -> bool {
    matches!(figure, Figure::E2eMean | Figure::UsdPerMillionOutputTokens)
}

impl Merit {
    fn among<'a>(mut results: impl Iterator<Item = &'a Summary> + Clone) -> Self {
        let only_cost_counts = |result: &Summary| {
            result.scenario.slo().is_some_and(|slo| !slo.has_limits())
                && result.cost.usd_per_million_output_tokens.is_some()
        };
        let has_goodput = |result: &Summary| Figure::Goodput.of(result) > Some(0.0);
        if results.clone().all(only_cost_counts) {
            Self::TokensPerDollar
        } else if results.clone().any(carries_load) {
            Self::Speed
        } else if results.any(has_goodput) {
            Self::Goodput
        } else {
            Self::Throughput
        }
    }

    fn figure(self) -> Figure {
        match self {
            Self::TokensPerDollar => Figure::UsdPerMillionOutputTokens,
            Self::Goodput => Figure::Goodput,
            Self::Throughput => Figure::OutputTokenRate,
            Self::Speed => Figure::E2eMean,
        }
    }

    /// Its mean over the seeds, of which more is better.
    fn of(self, result: &Summary) -> f64 {
        let mean = estimate(self.figure(), result).mean;
        if is_better_low(self.figure()) && mean > 0.0 { mean.recip() } else { mean }
    }
}

/// The verdict at each setting of a sweep whose points go design by design; none where no design runs.
pub(super) fn verdicts(sweep: &Sweep, designs: &[String]) -> Vec<Option<Verdict>> {
    let settings = sweep.points.len() / designs.len();
    let judge = |setting: usize| {
        let at = Point { variant: None, set: sweep.points[setting].set.clone() }.name(&sweep.axes);
        let points = designs.iter().zip(sweep.points.iter().skip(setting).step_by(settings));
        verdict(points.filter_map(|(name, point)| Some((name, point.result.as_ref()?))).collect(), at)
    };
    (0..settings).map(judge).collect()
}

fn verdict(mut designs: Vec<(&String, &Summary)>, at: String) -> Option<Verdict> {
    let merit = Merit::among(designs.iter().map(|(_, result)| *result));
    designs.sort_by(|(_, a), (_, b)| carries_load(b).cmp(&carries_load(a)).then(merit.of(b).total_cmp(&merit.of(a))));
    let &(best, winner) = designs.first()?;
    let margin = designs.get(1).map(|&(runner_up, other)| {
        let (advantage, figure) = Advantage::of(winner, other, merit);
        let (lead, sampling_noise) = lead_and_noise(figure, winner, other);
        let (runner_up, saving) = (runner_up.clone(), largest_saving(winner, other));
        let model_error = winner.trust.margin.max(other.trust.margin);
        Margin { runner_up, advantage, saving, lead, sampling_noise, model_error }
    });
    Some(Verdict { at, best: best.clone(), margin })
}

fn largest_saving(winner: &Summary, other: &Summary) -> Option<(Phase, Time)> {
    let savings = winner.breakdown_ms.iter().map(|(phase, spent)| (phase, other.breakdown_ms[phase] - spent));
    let (phase, saved) = savings.max_by(|a, b| a.1.total_cmp(&b.1))?;
    (saved > 0.0).then(|| (phase, Time::from_ms(saved)))
}
