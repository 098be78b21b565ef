//! One workload as a stream of tasks: single requests, or sessions.

use std::sync::Arc;

use rand::RngExt;

use super::arrivals::Clock;
use super::trace::{Row, Trace};
use super::{Conversation, Request, Sampler, Segment, TraceInfo};
use crate::deployment::Demand;
use crate::error::{At, Result, ensure};
use crate::random::{Generator, Stream, combine};
use crate::scenario::{Distribution, Workload};
use crate::units::Time;

/// When a workload stops sending.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RunLength {
    Count(u64),
    Duration(Time),
}

pub(crate) enum Task {
    Single(Request),
    Session(Conversation),
}

pub(crate) struct Traffic<'a> {
    pub workload: &'a Workload,
    /// `None` until a default has been chosen.
    pub extent: Option<RunLength>,
    /// Outputs that `max_output_tokens` cut short.
    pub clipped: u64,
    seed: u64,
    started: u64,
    clock: Clock<'a>,
    rng: Generator,
    trace: Option<Arc<Trace>>,
    rows: Box<dyn Iterator<Item = Result<Row>> + Send>,
    last_row: Time,
    pub(super) input: Sampler,
    pub(super) output: Sampler,
    pub(super) reasoning: Sampler,
    pub(super) turns: Sampler,
    pub(super) think_time: Sampler,
    pub(super) tool_time: Sampler,
    retrieval: Sampler,
}

fn mean<T>(distribution: Option<&Distribution<T>>) -> f64 {
    distribution.map_or(0.0, |distribution| distribution.shape.mean())
}

impl<'a> Traffic<'a> {
    pub(crate) fn new(workload: &'a Workload, seed: u64) -> Result<Self> {
        let trace = workload.trace.as_deref().map(Trace::scan).transpose().at("trace")?;
        let session = workload.session.as_ref();
        let mut traffic = Self {
            workload,
            extent: None,
            clipped: 0,
            seed,
            started: 0,
            clock: Clock::new(workload, seed),
            rng: Stream::Lengths.of(seed),
            rows: trace.as_ref().map(Trace::rows).transpose()?.unwrap_or_else(|| Box::new(std::iter::empty())),
            trace,
            last_row: Time::ZERO,
            input: Sampler::new(workload.input_tokens.as_ref()),
            output: Sampler::new(workload.output_tokens.as_ref()),
            reasoning: Sampler::new(workload.reasoning_tokens.as_ref()),
            turns: Sampler::new(session.map(|session| &session.turns)),
            think_time: Sampler::new(session.and_then(|session| session.think_time.as_ref())),
            tool_time: Sampler::new(session.and_then(|session| session.tool_time.as_ref())),
            retrieval: Sampler::new(workload.retrieval.as_ref()),
        };
        ensure!(
            traffic.rate().is_some() || workload.concurrency.is_some(),
            "trace: it has lengths but no times; add `rate` or `concurrency`"
        );
        traffic.extent = traffic.stated_extent();
        if let (Some(RunLength::Duration(duration)), Some(rate)) = (traffic.extent, workload.rate) {
            let limit = Workload::REQUEST_LIMIT;
            ensure!(
                rate.0 * duration.secs() <= limit as f64,
                "{rate} for {duration} is more than the limit of {limit} requests"
            );
        }
        if let (Some(RunLength::Count(count)), Some(rate)) = (traffic.extent, workload.rate) {
            ensure!(
                count as f64 / rate.0 <= Time::LIMIT.secs(),
                "{count} requests at {rate} take longer than the limit of {}",
                Time::LIMIT
            );
        }
        Ok(traffic)
    }

    fn stated_extent(&self) -> Option<RunLength> {
        let workload = self.workload;
        // A schedule's last stage lasts as long as the one before it.
        let mut starts = workload.schedule.iter().rev().map(|stage| stage.at).chain([Time::ZERO]);
        let scheduled = starts.next().zip(starts.next()).map(|(last, before)| last + (last - before));
        let implied = workload.daily.map(|_| Time::DAY).or(scheduled.filter(|&end| end > Time::ZERO));
        let count = workload.requests.or(workload.sessions).map(RunLength::Count);
        let whole_trace = self.trace().map(|trace| RunLength::Count(trace.rows));
        count.or(workload.duration.map(RunLength::Duration)).or(whole_trace).or(implied.map(RunLength::Duration))
    }

    pub(crate) fn trace(&self) -> Option<&TraceInfo> {
        self.trace.as_ref().map(|trace| &trace.info)
    }

    /// Whether arrivals follow a trace's own times, scaled or not.
    pub(crate) fn replays(&self) -> bool {
        let Workload { concurrency, arrivals, rate, .. } = self.workload;
        let timed = |trace: &TraceInfo| trace.duration_s.is_some_and(|duration| duration > 0.0 || rate.is_none());
        concurrency.is_none() && arrivals.is_none() && self.trace().is_some_and(timed)
    }

    /// Tasks per second of an open loop.
    pub(crate) fn rate(&self) -> Option<f64> {
        self.workload.rate.map(|rate| rate.0).or_else(|| self.trace().filter(|_| self.replays()).map(TraceInfo::rate))
    }

    /// Its rate, or its clients.
    pub(crate) fn load(&self) -> f64 {
        self.rate().or(self.workload.concurrency.map(f64::from)).unwrap_or(1.0)
    }

    /// Mean turns in a task, the calls in each, and the pause between them in seconds.
    pub(crate) fn task_shape(&self) -> (f64, f64, f64) {
        self.workload.session.as_ref().map_or((1.0, 1.0, 0.0), |session| {
            (
                session.turns.shape.mean(),
                session.parallel_calls.into(),
                mean(session.think_time.as_ref()) + mean(session.tool_time.as_ref()),
            )
        })
    }

    pub(crate) fn demand(&self) -> Demand {
        let workload = self.workload;
        let most =
            |lengths: &Option<Distribution<u32>>| lengths.as_ref().map_or(0.0, |lengths| lengths.shape.range().1);
        let (input, answer, longest) = match self.trace() {
            Some(trace) => (trace.mean_input_tokens, trace.mean_output_tokens, trace.longest.into()),
            None => {
                let (input, output) = (&workload.input_tokens, &workload.output_tokens);
                (mean(input.as_ref()), mean(output.as_ref()), most(input) + most(output))
            }
        };
        let (turns, calls, _) = self.task_shape();
        let history = (turns - 1.0) * calls * (input + answer);
        Demand {
            input_tokens: input + history / 2.0,
            output_tokens: answer + mean(workload.reasoning_tokens.as_ref()),
            longest: longest + history + most(&workload.reasoning_tokens),
            clients: workload.concurrency,
            shares_prefixes: workload.shared_prefix.is_some()
                || workload.session.is_some()
                || self.trace().is_some_and(|trace| trace.has_prefixes),
        }
    }

    pub(super) fn system_prompt(&self, rng: &mut Generator) -> Option<Segment> {
        let prefix = self.workload.shared_prefix?;
        Some(Segment { key: combine(!self.seed, rng.random_range(0..prefix.groups).into()), end: prefix.tokens })
    }

    #[inline]
    pub(super) fn request(&mut self, key: u64, input: u32, answer: u32, reasoning: u32) -> Request {
        let wanted = answer.max(1) + reasoning;
        let max_output = self.workload.max_output_tokens.unwrap_or(wanted);
        self.clipped += u64::from(wanted > max_output);
        let output = wanted.min(max_output);
        let retrieval = if self.workload.retrieval.is_some() {
            self.retrieval.time(&mut Stream::Retrieval.of(key))
        } else {
            Time::ZERO
        };
        Request { key, input, output, reasoning: reasoning.min(output), max_output, prefix: None, retrieval }
    }

    /// The next row. A trace that only supplies lengths starts again at its end.
    fn row(&mut self) -> Result<Option<Row>> {
        let row = self.rows.next().transpose()?;
        match &self.trace {
            Some(trace) if row.is_none() && !self.replays() => {
                self.rows = trace.rows()?;
                self.rows.next().transpose()
            }
            _ => Ok(row),
        }
    }

    /// Whether it has started as many tasks as it was to.
    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.extent == Some(RunLength::Count(self.started))
    }

    /// The next task and its arrival time, which in a closed loop is `now`. `None` once all are sent.
    #[inline]
    pub(crate) fn next(&mut self, now: Time) -> Result<Option<(Time, Task)>> {
        if self.is_spent() {
            return Ok(None);
        }
        let row = if self.trace.is_some() { self.row()? } else { None };
        let arrival = match (&row, self.workload.rate) {
            (None, _) if self.trace.is_some() => None,
            (Some(row), rate) if self.replays() => {
                let gap = row.at - std::mem::replace(&mut self.last_row, row.at);
                let scaled =
                    rate.zip(self.trace()).map(|(rate, trace)| Time::from_secs(gap.secs() * trace.rate() / rate.0));
                self.clock.advance(scaled.unwrap_or(gap))
            }
            (_, Some(rate)) => {
                let gap = if self.started == 0 { Time::ZERO } else { self.clock.gap(rate.0) };
                self.clock.advance(gap)
            }
            (_, None) => Some(now),
        };
        let Some(arrival) = arrival.filter(|&at| !matches!(self.extent, Some(RunLength::Duration(end)) if at >= end))
        else {
            return Ok(None);
        };
        self.started += 1;
        let key = combine(self.seed, self.started);
        if self.workload.session.is_some() {
            return Ok(Some((arrival, Task::Session(Conversation::new(key, self)))));
        }
        let (input, answer, prefix) = match row {
            Some(row) => (row.input, row.output, row.prefix),
            None => (self.input.count(&mut self.rng).max(1), self.output.count(&mut self.rng), None),
        };
        let reasoning = self.reasoning.count(&mut self.rng);
        let mut request = self.request(key, input, answer, reasoning);
        request.prefix = prefix;
        if self.workload.shared_prefix.is_some() && request.prefix.is_none() {
            let prompt = self.system_prompt(&mut Stream::Session.of(key));
            request.prefix = prompt.map(|prompt| [Segment { end: prompt.end.min(input), ..prompt }].into());
        }
        Ok(Some((arrival, Task::Single(request))))
    }
}
