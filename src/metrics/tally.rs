//! Counts and histograms of one group of requests: all of them, a tenant's, or a window's.

use enum_map::EnumMap;

use super::group::{Group, Requests, SloMiss, SloSummary, Throughput, Tokens};
use super::histogram::Histogram;
use super::outcome::Outcome;
use crate::scenario::Slo;
use crate::units::Time;

/// How one request did against its SLO.
#[derive(Debug, Clone, Copy)]
pub(super) struct Judgement {
    good: bool,
    missed: EnumMap<SloMiss, bool>,
}

impl Judgement {
    #[inline]
    pub(super) fn of(outcome: &Outcome, tpot: Option<Time>, slo: &Slo) -> Self {
        let completed = outcome.refusal().is_none();
        let exceeds = |value: Time, limit: Option<Time>| completed && limit.is_some_and(|limit| value > limit);
        let missed = EnumMap::from_fn(|miss| match miss {
            SloMiss::Ttft => exceeds(outcome.ttft(), slo.ttft),
            SloMiss::Ttfat => exceeds(outcome.ttfat().unwrap_or(Time::NEVER), slo.ttfat),
            SloMiss::Tpot => exceeds(tpot.unwrap_or_default(), slo.tpot),
            SloMiss::Itl => exceeds(outcome.longest_gap, slo.itl),
            SloMiss::E2e => exceeds(outcome.e2e(), slo.e2e),
            SloMiss::Session => false,
            SloMiss::NotServed => !completed,
        });
        Self { good: !missed.as_slice().contains(&true), missed }
    }
}

/// A request's place in the measured part of the run.
#[derive(Debug, Clone, Copy)]
pub(super) struct Weight {
    /// It ended there, so its latencies count.
    pub measured: bool,
    /// The shares of its service time and of its generation that fell there.
    pub request: f64,
    pub tokens: f64,
}

impl Weight {
    pub(super) const WHOLE: Self = Self { measured: true, request: 1.0, tokens: 1.0 };
}

#[derive(Debug, Clone, Default)]
pub(super) struct Tally {
    pub requests: Requests,
    tokens: Tokens,
    pub ttft: Histogram,
    /// Kept only if some workload has reasoning.
    ttfat: Option<Histogram>,
    pub tpot: Histogram,
    pub e2e: Histogram,
    session: Histogram,
    served: f64,
    served_input: f64,
    served_output: f64,
    served_good: f64,
    judged: u64,
    good: u64,
    missed: EnumMap<SloMiss, u64>,
    judged_sessions: u64,
    good_sessions: u64,
}

impl Tally {
    #[inline]
    pub(super) fn add(
        &mut self,
        outcome: &Outcome,
        tpot: Option<Time>,
        judgement: Option<Judgement>,
        weight: Weight,
        reasoning: bool,
    ) {
        self.requests.offered += 1;
        self.requests.measured += u64::from(weight.measured);
        self.requests.retries += u64::from(outcome.retries);
        let refusal = outcome.refusal();
        if let Some(judgement) = judgement {
            self.served_good += if judgement.good { weight.request } else { 0.0 };
            if weight.measured {
                self.judged += 1;
                self.good += u64::from(judgement.good);
                if !judgement.good {
                    for (miss, missed) in judgement.missed {
                        self.missed[miss] += u64::from(missed);
                    }
                }
            }
        }
        match refusal {
            Some(reason) if reason.is_rejection() => return self.requests.rejected += 1,
            Some(_) => return self.requests.failed += 1,
            None => self.requests.completed += 1,
        }
        self.tokens.input += u64::from(outcome.input_tokens);
        self.tokens.output += u64::from(outcome.output_tokens);
        self.served += weight.request;
        self.served_input += weight.request * f64::from(outcome.input_tokens);
        self.served_output += weight.tokens * f64::from(outcome.output_tokens);
        if weight.measured {
            self.ttft.add(outcome.ttft(), 1);
            self.e2e.add(outcome.e2e(), 1);
            if let Some(tpot) = tpot {
                self.tpot.add(tpot, 1);
            }
            if reasoning {
                let answers = self.ttfat.get_or_insert_default();
                if let Some(ttfat) = outcome.ttfat() {
                    answers.add(ttfat, 1);
                }
            }
        }
    }

    /// Records a session's time, or that one of its requests was not served.
    pub(super) fn add_session(&mut self, time: Option<Time>, limit: Option<Time>) {
        if let Some(time) = time {
            self.session.add(time, 1);
        }
        if let Some(limit) = limit {
            self.judged_sessions += 1;
            self.good_sessions += u64::from(time.is_some_and(|time| time <= limit));
        }
    }

    fn judge(&self, percentile: f64, per_second: impl Fn(f64) -> f64) -> SloSummary {
        let share = |count: u64| count as f64 / self.judged.max(1) as f64;
        let good_sessions =
            if self.judged_sessions > 0 { self.good_sessions as f64 / self.judged_sessions as f64 } else { 1.0 };
        let mut missed = self.missed.map(|_, count| share(count));
        missed[SloMiss::Session] = 1.0 - good_sessions;
        let attainment = share(self.good).min(good_sessions);
        SloSummary {
            met: attainment * 100.0 >= percentile - 1e-9,
            attainment,
            goodput_per_s: per_second(self.served_good.min(self.served * good_sessions)),
            percentile,
            missed: missed.into_iter().filter(|&(_, share)| share > 0.0).collect(),
        }
    }

    /// The group's results over a `length` of time, judged at `percentile` if it has an SLO.
    pub(super) fn summarise(&self, length: Time, percentile: Option<f64>) -> Group {
        let seconds = length.secs();
        let per_second = |amount: f64| if seconds > 0.0 { amount / seconds } else { 0.0 };
        let slo = percentile.map(|percentile| self.judge(percentile, per_second));
        let ttft_ms = self.ttft.distribution();
        Group {
            requests: self.requests.clone(),
            tokens: self.tokens,
            ttft_ms,
            ttfat_ms: self.ttfat.as_ref().map_or(ttft_ms, Histogram::distribution),
            tpot_ms: self.tpot.distribution(),
            e2e_ms: self.e2e.distribution(),
            session_ms: self.session.distribution(),
            tokens_per_s_per_user: self.tpot.reciprocal(),
            throughput: Throughput {
                requests_per_s: per_second(self.served),
                output_tokens_per_s: per_second(self.served_output),
                input_tokens_per_s: per_second(self.served_input),
            },
            slo,
        }
    }
}
