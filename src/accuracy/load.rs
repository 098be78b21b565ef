//! A client's rate under a cap on concurrency. A scenario has one or the other, so it gets the one that governs.

use super::limits::raise_unstated_limits;
use super::measurement::{Measurement, OpenLoop};
use super::prediction::simulate;
use crate::cluster::Observer;
use crate::context::Context;
use crate::error::{Result, ensure};
use crate::metrics::Outcome;
use crate::scenario::Scenario;
use crate::units::Time;

/// The scenario of a point, ready to simulate.
pub(crate) fn scenario_of(point: &Measurement, context: &Context<'_>) -> Result<Scenario> {
    let closed = raise_unstated_limits(point, context)?;
    let (Some(open_loop), Some(cap)) = (&point.rate_under_cap, closed.workload.concurrency) else { return Ok(closed) };
    let source = point.source.clone()?.edited(|file| open_loop.apply(&mut file.workload));
    let open = raise_unstated_limits(&Measurement { source, ..point.clone() }, context)?;
    if !holds_back(cap, open_loop, &open, &closed, context)? {
        return Ok(open);
    }
    ensure!(open_loop.schedule.is_empty(), "its cap of {cap} requests holds back its ramp, which cannot be simulated");
    Ok(closed)
}

/// Whether most requests would find the cap reached, and that many clients could not keep up with the rate.
fn holds_back(cap: u32, load: &OpenLoop, open: &Scenario, closed: &Scenario, context: &Context<'_>) -> Result<bool> {
    let mut lifetimes = Lifetimes::default();
    // An open loop that is too far overloaded to finish is held back by any cap.
    if simulate(open.clone(), &mut lifetimes, context).is_ok() && !lifetimes.mostly_find(cap as usize) {
        return Ok(false);
    }
    Ok(simulate(closed.clone(), &mut (), context)?.overall.throughput.requests_per_s < load.rate.0)
}

#[derive(Default)]
struct Lifetimes {
    starts: Vec<Time>,
    ends: Vec<Time>,
}

impl Observer for Lifetimes {
    fn begin(&mut self, _expected: u64) {
        *self = Self::default();
    }

    fn ended(&mut self, outcome: &Outcome) {
        self.starts.push(outcome.sent);
        self.ends.push(outcome.end);
    }
}

impl Lifetimes {
    /// Whether most requests find at least so many others in flight.
    fn mostly_find(mut self, in_flight: usize) -> bool {
        self.starts.sort_unstable();
        self.ends.sort_unstable();
        // A request finds that many unless the one so many places before it has ended.
        let finding = self.starts.iter().skip(in_flight).zip(&self.ends).filter(|(start, end)| end > start).count();
        finding * 2 > self.starts.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Source;
    use crate::units::Rate;

    fn load(rate: f64, cap: u32, requests: u32) -> (Option<Rate>, Option<u32>) {
        let source = Source::parse(&format!(
            "model: llama-3.1-8b
pools: {{main: {{hardware: h100-sxm, engine: {{max_batch_size: 2}}}}}}
workload: {{concurrency: {cap}, requests: {requests}, measure: all, input_tokens: 100, output_tokens: 100}}"
        ));
        let rate_under_cap = Some(OpenLoop::steady(rate, None));
        let point = Measurement { rate_under_cap, ..Measurement::new(String::new(), source, [].into()) };
        let workload = scenario_of(&point, &Context::default()).unwrap().workload;
        (workload.rate, workload.concurrency)
    }

    #[test]
    fn a_capped_rate_is_a_closed_loop_only_if_the_cap_holds_it_back() {
        // Reading the weights takes over 4 ms a token, so two clients finish under 5 requests a second.
        assert_eq!(load(50.0, 2, 20), (None, Some(2)));
        assert_eq!(load(0.1, 2, 20), (Some(Rate(0.1)), None));
        // The server falls behind, but the first 15 of 20 requests cannot find 15 in flight.
        assert_eq!(load(50.0, 15, 20), (Some(Rate(50.0)), None));
    }
}
