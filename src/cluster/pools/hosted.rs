//! A hosted API: its latency is drawn from what was measured, whatever our own load.

use rand::RngExt;

use crate::cluster::ids::PoolId;
use crate::cluster::token_bucket::TokenBucket;
use crate::metrics::{HostedRecord, Refusal, Span};
use crate::random::{Stream, combine};
use crate::replica::Timing;
use crate::scenario::Hosted;
use crate::units::Time;
use crate::workload::{Request, Sampler};

/// One attempt on a hosted API. Its whole course is drawn when it starts.
#[derive(Debug, Clone, Copy)]
pub(in crate::cluster) struct HostedCall {
    started: Time,
    first_token: Time,
    /// Between tokens. Without it, an error comes in place of the first token.
    gap: Option<Time>,
}

impl HostedCall {
    /// When its last token or its error comes.
    pub(in crate::cluster) fn ends(&self, request: &Request) -> Time {
        self.first_token + Time(self.gap.unwrap_or_default().0.saturating_mul(u64::from(request.output - 1)))
    }

    /// The times of its tokens, unless it fails.
    pub(super) fn timing(&self, request: &Request) -> Result<Timing, Refusal> {
        let gap = self.gap.ok_or(Refusal::ApiError)?;
        let has_answer = request.reasoning < request.output;
        let reasoning = || Time(gap.0 * u64::from(request.reasoning));
        Ok(Timing {
            first_token: self.first_token,
            first_answer: if has_answer { self.first_token + reasoning() } else { Time::NEVER },
            last_token: self.ends(request),
            longest_gap: if request.output > 1 { gap } else { Time::ZERO },
            ..Timing::instant(self.started)
        })
    }

    fn tokens_by(&self, now: Time, request: &Request) -> u64 {
        match self.gap {
            Some(Time::ZERO) if now >= self.first_token => request.output.into(),
            Some(gap) if now >= self.first_token => (now - self.first_token).0 / gap.0 + 1,
            _ => 0,
        }
    }
}

pub(in crate::cluster) struct HostedApi<'a> {
    pool: PoolId,
    settings: &'a Hosted,
    ttft_s: Sampler,
    tokens_per_s: Sampler,
    rate_limit: Option<TokenBucket>,
    in_flight: u32,
    record: HostedRecord,
}

impl<'a> HostedApi<'a> {
    pub(super) fn new(pool: PoolId, settings: &'a Hosted) -> Self {
        Self {
            pool,
            settings,
            ttft_s: Sampler::new(Some(&settings.ttft)),
            tokens_per_s: Sampler::new(Some(&settings.tokens_per_s)),
            rate_limit: settings.rate_limit.map(TokenBucket::new),
            in_flight: 0,
            record: HostedRecord::default(),
        }
    }

    pub(in crate::cluster) fn pool(&self) -> PoolId {
        self.pool
    }

    pub(super) fn in_flight(&self) -> u32 {
        self.in_flight
    }

    pub(super) fn record(&self) -> HostedRecord {
        self.record
    }

    /// Each retry of a request gets draws of its own.
    pub(in crate::cluster) fn start(
        &mut self,
        request: &Request,
        retries: u32,
        now: Time,
    ) -> Result<HostedCall, Refusal> {
        if self.rate_limit.as_mut().is_some_and(|bucket| !bucket.take(now)) {
            return Err(Refusal::RateLimited);
        }
        self.in_flight += 1;
        self.record.peak_in_flight = self.record.peak_in_flight.max(self.in_flight);

        let mut rng = Stream::Hosted.of(combine(request.key, u64::from(retries) << 32 | self.pool.index() as u64));
        let speed = self.settings.daily.map_or(1.0, |daily| daily.level(now));
        let prompt_s = self.settings.ttft_per_1k_tokens.secs() * f64::from(request.input) / 1e3;
        let ttft = Time::from_secs((self.ttft_s.real(&mut rng) + prompt_s) / speed);
        let gap = Time::from_secs(1.0 / (self.tokens_per_s.real(&mut rng) * speed));
        let fails = rng.random_bool(self.settings.error_rate.0);
        Ok(HostedCall { started: now, first_token: now + ttft, gap: if fails { None } else { Some(gap) } })
    }

    /// Ends a call, early or not. From its first token on, it is paid for by its prompt and its tokens so far.
    pub(in crate::cluster) fn end(&mut self, call: &HostedCall, request: &Request, now: Time, measured: Span) {
        self.in_flight -= 1;
        let tokens = call.tokens_by(now, request);
        if tokens > 0 {
            let for_input = self.settings.usd_per_million_input_tokens.unwrap_or(0.0) * f64::from(request.input);
            let for_output = self.settings.usd_per_million_output_tokens.unwrap_or(0.0) * tokens as f64;
            self.record.usd += measured.share(call.first_token, now) * (for_input + for_output) / 1e6;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cluster::fixtures::request;

    const WHOLE_RUN: Span = Span::starting_at(Time::ZERO);

    /// A prompt of 2,000 tokens has its first token after 2 s, and then one every 100 ms.
    fn settings(key: &str, value: Value) -> Hosted {
        let mut settings = json!({
            "ttft": "1 s", "ttft_per_1k_tokens": "500 ms", "tokens_per_s": 10,
            "usd_per_million_input_tokens": 1000, "usd_per_million_output_tokens": 1_000_000,
        });
        settings[key] = value;
        serde_json::from_value(settings).unwrap()
    }

    #[test]
    fn tokens_come_evenly_after_the_first() {
        let (settings, request) = (settings("error_rate", json!(0)), Request { reasoning: 5, ..request(2000, 21) });
        let call = HostedApi::new(PoolId::new(0), &settings).start(&request, 0, Time::SECOND).unwrap();
        let timing = call.timing(&request).unwrap();
        assert_eq!([timing.first_token, timing.first_answer, timing.last_token].map(Time::secs), [3.0, 3.5, 5.0]);
    }

    #[test]
    fn a_cancelled_call_pays_for_the_tokens_so_far() {
        let (settings, request) = (settings("error_rate", json!(0)), request(2000, 21));
        let paid = |seconds: f64| {
            let mut api = HostedApi::new(PoolId::new(0), &settings);
            let call = api.start(&request, 0, Time::ZERO).unwrap();
            api.end(&call, &request, Time::from_secs(seconds), WHOLE_RUN);
            api.record().usd
        };
        // The prompt costs two dollars, and each token one.
        assert_eq!([1.9, 2.0, 2.55, 4.0].map(paid), [0.0, 3.0, 8.0, 23.0]);
    }

    #[test]
    fn an_error_comes_in_place_of_the_first_token_and_is_free() {
        let (settings, request) = (settings("error_rate", json!(1)), request(2000, 21));
        let mut api = HostedApi::new(PoolId::new(0), &settings);
        let call = api.start(&request, 0, Time::ZERO).unwrap();
        api.end(&call, &request, call.ends(&request), WHOLE_RUN);
        assert_eq!((call.ends(&request).secs(), call.timing(&request).err()), (2.0, Some(Refusal::ApiError)));
        assert_eq!((api.in_flight(), api.record()), (0, HostedRecord { peak_in_flight: 1, usd: 0.0 }));
    }

    #[test]
    fn calls_above_the_rate_limit_are_never_in_flight() {
        let settings = settings("rate_limit", json!("2/s"));
        let mut api = HostedApi::new(PoolId::new(0), &settings);
        let refusals = [(); 3].map(|()| api.start(&request(1, 1), 0, Time::ZERO).err());
        assert_eq!((refusals, api.in_flight()), ([None, None, Some(Refusal::RateLimited)], 2));
    }
}
