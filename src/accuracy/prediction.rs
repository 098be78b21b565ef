//! A scenario's figures, measured as the client measured them.

use super::statistics::{self, Latencies};
use crate::cluster::{Observer, Options, simulate_resolved};
use crate::context::Context;
use crate::deployment::ResolvedScenario;
use crate::error::{Infeasible, Result, ensure};
use crate::formats::benchmark::{Span, TimeLimit};
use crate::formats::timing::RequestTiming;
use crate::formats::{Doubt, Metric, Metrics};
use crate::metrics::{Outcome, Summary};
use crate::scenario::Scenario;
use crate::units::Time;

pub(crate) struct Prediction {
    /// Every metric.
    pub metrics: Metrics,
    /// It counts the requests that were refused, if there were any.
    pub doubt: Option<Doubt>,
}

pub(super) fn simulate(scenario: Scenario, observer: &mut dyn Observer, context: &Context<'_>) -> Result<Summary> {
    let resolved = ResolvedScenario::new(scenario, context)?;
    Ok(simulate_resolved(&resolved, Options::default(), observer, context)?.summary)
}

/// It fails if most requests are refused, since the rest would look fast.
pub(crate) fn predict(scenario: Scenario, limit: Option<TimeLimit>, context: &Context<'_>) -> Result<Prediction> {
    let mut in_time = limit.map(EndedInTime::new);
    let summary = match &mut in_time {
        Some(observer) => simulate(scenario, observer, context)?,
        None => simulate(scenario, &mut (), context)?,
    };
    let requests = &summary.overall.requests;
    if let Some((reason, _)) = requests.reasons.first().filter(|_| requests.completed * 2 < requests.offered) {
        return Err(Infeasible::MostlyUnserved { reason: reason.to_string() }.into());
    }
    let count = requests.rejected + requests.failed;
    Ok(Prediction {
        metrics: match in_time {
            Some(in_time) => in_time.metrics()?,
            None => statistics::of_summary(&summary),
        },
        doubt: (count > 0).then_some(Doubt::Unserved { count, offered: requests.offered }),
    })
}

/// The requests that a client with a time limit counts.
struct EndedInTime {
    limit: TimeLimit,
    latencies: Latencies,
    output_tokens: f64,
    last_end: Time,
}

impl EndedInTime {
    fn new(limit: TimeLimit) -> Self {
        Self { limit, latencies: Latencies::default(), output_tokens: 0.0, last_end: Time::ZERO }
    }

    fn metrics(&self) -> Result<Metrics> {
        let limit = Time::from_secs(self.limit.seconds);
        ensure!(self.output_tokens > 0.0, "no simulated request ends within the client's time limit of {limit}");
        let span = match self.limit.span {
            Span::ToLimit => limit,
            Span::ToLastAnswer => self.last_end,
        };
        let mut metrics = self.latencies.metrics();
        metrics.insert(Metric::OutputTokensPerS, self.output_tokens / span.secs());
        Ok(metrics)
    }
}

impl Observer for EndedInTime {
    fn begin(&mut self, _expected: u64) {
        *self = Self::new(self.limit);
    }

    fn ended(&mut self, outcome: &Outcome) {
        if outcome.refusal().is_none() && outcome.end.secs() <= self.limit.seconds {
            let output_tokens = f64::from(outcome.output_tokens);
            let (ttft_ms, e2e_ms) = (Some(outcome.ttft().ms()), Some(outcome.e2e().ms()));
            self.latencies.add(RequestTiming { ttft_ms, e2e_ms, output_tokens });
            self.output_tokens += output_tokens;
            self.last_end = self.last_end.max(outcome.end);
        }
    }
}
