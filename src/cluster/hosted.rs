//! A hosted API: its latency is drawn from what was measured, whatever our own load.

use rand::RngExt;

use super::fleet::Backend;
use super::gateway::TokenBucket;
use super::{Simulation, Timer};
use crate::metrics::{Refusal, SchedulerStats};
use crate::random::{Stream, combine};
use crate::replica::{AttemptId, Timing};
use crate::scenario::Hosted;
use crate::units::Time;
use crate::workload::Sampler;

pub(super) struct Api<'a> {
    pub hosted: &'a Hosted,
    ttft: Sampler,
    speed: Sampler,
    bucket: Option<TokenBucket>,
    pub in_flight: u32,
    /// Paid for the measured part of the run.
    pub usd: f64,
    pub stats: SchedulerStats,
}

impl<'a> Api<'a> {
    pub(super) fn new(hosted: &'a Hosted) -> Self {
        Self {
            hosted,
            ttft: Sampler::new(Some(&hosted.ttft)),
            speed: Sampler::new(Some(&hosted.tokens_per_s)),
            bucket: hosted.rate_limit.map(TokenBucket::new),
            in_flight: 0,
            usd: 0.0,
            stats: SchedulerStats::default(),
        }
    }
}

impl Simulation<'_, '_> {
    pub(super) fn start_hosted(&mut self, ticket: AttemptId, pool: u32) {
        let Backend::Api(api) = &mut self.fleets[pool as usize].backend else { return };
        if api.bucket.as_mut().is_some_and(|bucket| !bucket.take(self.now)) {
            return self.refuse(ticket, Refusal::RateLimited);
        }
        let call = &mut self.calls[ticket.slot as usize];
        let mut rng = Stream::Hosted.of(combine(call.request.key, u64::from(call.retries) << 32 | u64::from(pool)));
        let level = api.hosted.daily.map_or(1.0, |daily| daily.level(self.now));
        let ttft = api.ttft.real(&mut rng) + api.hosted.ttft_per_1k_tokens.secs() * f64::from(call.request.input) / 1e3;
        let gap = Time::from_secs(1.0 / (api.speed.real(&mut rng) * level));
        let first_token = self.now + Time::from_secs(ttft / level);
        // An error comes in place of the first token.
        let gap = (!rng.random_bool(api.hosted.error_rate.0)).then_some(gap);
        call.journey.hosted = Some((first_token, gap));
        api.in_flight += 1;
        api.stats.peak_running = api.stats.peak_running.max(api.in_flight);
        let generation = Time(gap.unwrap_or_default().0.saturating_mul(u64::from(call.request.output - 1)));
        self.calendar.schedule(first_token + generation, Timer::Hosted(ticket));
        self.note_first_token(ticket);
    }

    /// Ends a call's time on a hosted pool, and pays for the tokens so far. Returns its first token's time and its gap.
    pub(super) fn abandon_hosted(&mut self, ticket: AttemptId) -> Option<(Time, Time)> {
        let call = &mut self.calls[ticket.slot as usize];
        let (first_token, gap) = call.journey.hosted.take()?;
        let Backend::Api(api) = &mut self.fleets[call.journey.pool as usize].backend else { return None };
        api.in_flight -= 1;
        let gap = gap.filter(|_| self.now >= first_token)?;
        let generated =
            (self.now - first_token).0.checked_div(gap.0).map_or(call.request.output.into(), |gaps| gaps + 1);
        let prices = [api.hosted.usd_per_million_input_tokens, api.hosted.usd_per_million_output_tokens]
            .map(Option::unwrap_or_default);
        api.usd += self.census.span.share(first_token, self.now)
            * (prices[0] * f64::from(call.request.input) + prices[1] * generated as f64)
            / 1e6;
        Some((first_token, gap))
    }

    pub(super) fn end_hosted(&mut self, ticket: AttemptId) {
        let Some(call) = self.call(ticket) else { return };
        let (began, gaps, reasoning) = (call.journey.began, call.request.output - 1, call.request.reasoning);
        let Some((first_token, gap)) = self.abandon_hosted(ticket) else {
            return self.refuse(ticket, Refusal::ApiError);
        };
        if let Some(histogram) = self.outputs.gaps.as_mut().filter(|_| gaps > 0) {
            histogram.add(gap, gaps.into());
        }
        let first_answer =
            if reasoning > gaps { Time::NEVER } else { first_token + Time(gap.0 * u64::from(reasoning)) };
        let longest_gap = if gaps > 0 { gap } else { Time::ZERO };
        self.answer(
            ticket,
            &Timing { first_token, first_answer, last_token: self.now, longest_gap, ..Timing::instant(began) },
        );
    }
}
