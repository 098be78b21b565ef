//! Which design is best at one setting, and whether its lead is beyond doubt.

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::metrics::{Phase, Stability, Summary};
use crate::scenario::Point;
use crate::study::figure::Figure;
use crate::study::sweep::Sweep;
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
    /// The share by which two seeds may differ.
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
    /// If all are overloaded, and there is no goodput to go by.
    Throughput,
    /// Otherwise: the reciprocal of the mean end-to-end latency.
    Speed,
}

impl Verdict {
    /// Whether the lead is more than sampling noise and the model's error.
    pub fn is_decisive(&self) -> bool {
        self.margin
            .as_ref()
            .is_none_or(|margin| margin.advantage.lead() > margin.sampling_noise.max(margin.model_error))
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
    /// The share by which the better design is ahead.
    fn lead(self) -> f64 {
        match self {
            Self::MeetsSlo { ours, theirs } => ours / theirs.max(1e-12) - 1.0,
            Self::KeepsUp => f64::INFINITY,
            Self::Faster { ratio, .. } | Self::More { ratio, .. } => ratio - 1.0,
        }
    }

    fn of(winner: &Summary, other: &Summary, merit: Merit) -> Self {
        let ratio = merit.of(winner) / merit.of(other).max(1e-12);
        let latency = |result: &Summary| Time::from_ms(Figure::E2eMean.of(result).unwrap_or(0.0));
        let only_winner_holds = winner.holds() && !other.holds();
        match &other.overall.slo {
            Some(slo) if only_winner_holds && !slo.met => {
                Self::MeetsSlo { ours: Figure::Attainment.of(winner).unwrap_or(1.0), theirs: slo.attainment }
            }
            _ if only_winner_holds => Self::KeepsUp,
            _ if merit == Merit::Speed => Self::Faster { ours: latency(winner), theirs: latency(other), ratio },
            _ => Self::More { merit, ratio },
        }
    }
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
        } else if !results.clone().any(Summary::holds) && results.clone().any(has_goodput) {
            Self::Goodput
        } else if results.all(|result| result.load == Stability::Overloaded) {
            Self::Throughput
        } else {
            Self::Speed
        }
    }

    /// Its value, of which more is better.
    fn of(self, result: &Summary) -> f64 {
        let value = match self {
            Self::TokensPerDollar => Figure::UsdPerMillionOutputTokens.of(result).map(f64::recip),
            Self::Speed => Figure::E2eMean.of(result).map(f64::recip),
            Self::Goodput => Figure::Goodput.of(result),
            Self::Throughput => Figure::OutputTokenRate.of(result),
        };
        value.unwrap_or(0.0)
    }

    /// Its relative noise: measured if the run has several seeds, and otherwise that of a mean of its requests.
    fn noise(self, result: &Summary) -> f64 {
        let varying = match self {
            Self::TokensPerDollar | Self::Throughput => Figure::OutputTokenRate,
            Self::Goodput => Figure::Goodput,
            Self::Speed => Figure::E2eMean,
        };
        match varying.interval(result) {
            Some(interval) => (interval.high - interval.mean) / interval.mean.max(1e-12),
            None => 2.0 / (result.overall.requests.measured.max(1) as f64).sqrt(),
        }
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
    designs.sort_by(|(_, a), (_, b)| b.holds().cmp(&a.holds()).then(merit.of(b).total_cmp(&merit.of(a))));
    let &(best, winner) = designs.first()?;
    let margin = designs.get(1).map(|&(runner_up, other)| Margin {
        runner_up: runner_up.clone(),
        advantage: Advantage::of(winner, other, merit),
        saving: largest_saving(winner, other),
        sampling_noise: merit.noise(winner).hypot(merit.noise(other)),
        model_error: winner.trust.margin.max(other.trust.margin),
    });
    Some(Verdict { at, best: best.clone(), margin })
}

fn largest_saving(winner: &Summary, other: &Summary) -> Option<(Phase, Time)> {
    let savings = winner.breakdown_ms.iter().map(|(phase, spent)| (phase, other.breakdown_ms[phase] - spent));
    let (phase, saved) = savings.max_by(|a, b| a.1.total_cmp(&b.1))?;
    (saved > 0.0).then(|| (phase, Time::from_ms(saved)))
}
