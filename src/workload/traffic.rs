//! One tenant's workload as a stream of tasks: single requests, or sessions.

use super::arrivals::Clock;
use super::request::Request;
use super::session::Conversation;
use super::shapes::RequestShapes;
use crate::deployment::{ResolvedTenant, RunLength};
use crate::error::Result;
use crate::formats::trace::{Row, Rows, Segment};
use crate::random::{Generator, Stream, combine, combine_text};
use crate::units::Time;

pub(crate) enum Task {
    Single(Request),
    Session(Conversation),
}

pub(crate) struct Traffic<'a> {
    tenant: &'a ResolvedTenant,
    length: RunLength,
    seed: u64,
    started: u64,
    clock: Clock<'a>,
    shapes: RequestShapes,
    rng: Generator,
    rows: Option<Rows>,
    last_row: Time,
}

impl<'a> Traffic<'a> {
    /// Its draws follow from the scenario's seed and the tenant's name, so other tenants leave them as they are.
    pub(crate) fn new(tenant: &'a ResolvedTenant, length: RunLength, scenario_seed: u64) -> Result<Self> {
        let seed = combine_text(combine(0, scenario_seed), &tenant.name);
        Ok(Self {
            tenant,
            length,
            seed,
            started: 0,
            clock: Clock::new(&tenant.workload, seed),
            shapes: RequestShapes::new(&tenant.workload, seed),
            rng: Stream::Lengths.of(seed),
            rows: tenant.trace.as_ref().map(|trace| trace.rows()).transpose()?,
            last_row: Time::ZERO,
        })
    }

    pub(crate) fn length(&self) -> RunLength {
        self.length
    }

    /// Outputs so far that `max_output_tokens` cut short.
    pub(crate) fn clipped_outputs(&self) -> u64 {
        self.shapes.clipped_outputs()
    }

    /// Whether it has started as many tasks as it was to.
    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.length == RunLength::Count(self.started)
    }

    /// The next task and its arrival time, which in a closed loop is `now`. `None` once all are sent.
    #[inline]
    pub(crate) fn next(&mut self, now: Time) -> Result<Option<(Time, Task)>> {
        if self.is_spent() {
            return Ok(None);
        }
        let row = self.next_row()?;
        if self.rows.is_some() && row.is_none() {
            return Ok(None);
        }
        let Some(arrival) = self.next_arrival(row.as_ref(), now) else { return Ok(None) };
        if matches!(self.length, RunLength::Duration(end) if arrival >= end) {
            return Ok(None);
        }
        self.started += 1;
        let key = combine(self.seed, self.started);
        let task = if self.tenant.workload.session.is_some() {
            Task::Session(Conversation::new(key, &self.shapes))
        } else {
            Task::Single(self.single(key, row))
        };
        Ok(Some((arrival, task)))
    }

    /// Appends the calls of a session's next turn.
    pub(crate) fn next_turn(&mut self, conversation: &mut Conversation, calls: &mut Vec<Request>) {
        conversation.next_turn(&mut self.shapes, calls);
    }

    /// The think time and the tool time before a session's next turn.
    pub(crate) fn pause(&self, conversation: &mut Conversation) -> Time {
        conversation.pause(&self.shapes)
    }

    /// A trace that only supplies lengths starts again at its end.
    #[inline]
    fn next_row(&mut self) -> Result<Option<Row>> {
        let (Some(rows), Some(trace)) = (&mut self.rows, &self.tenant.trace) else { return Ok(None) };
        match rows.next() {
            None if !self.tenant.replays() => {
                *rows = trace.rows()?;
                rows.next().transpose()
            }
            row => row.transpose(),
        }
    }

    #[inline]
    fn next_arrival(&mut self, row: Option<&Row>, now: Time) -> Option<Time> {
        let gap = match (row, self.tenant.workload.rate) {
            (Some(row), rate) if self.tenant.replays() => {
                let gap = row.at - std::mem::replace(&mut self.last_row, row.at);
                let scaled = rate.zip(self.tenant.trace_info());
                scaled.map_or(gap, |(rate, trace)| Time::from_secs(gap.secs() * trace.rate() / rate.0))
            }
            (_, Some(_)) if self.started == 0 => Time::ZERO,
            (_, Some(rate)) => self.clock.gap(rate.0),
            (_, None) => return Some(now),
        };
        self.clock.advance(gap)
    }

    #[inline]
    fn single(&mut self, key: u64, row: Option<Row>) -> Request {
        let ((input, answer), prefix) = match row {
            Some(row) => ((row.input, row.output), row.prefix),
            None => (self.shapes.lengths(&mut self.rng), None),
        };
        let mut request = self.shapes.request(key, input, answer, &mut self.rng);
        request.prefix = prefix;
        if self.tenant.workload.shared_prefix.is_some() && request.prefix.is_none() {
            let prompt = self.shapes.system_prompt(&mut Stream::Session.of(key));
            request.prefix = prompt.map(|prompt| [Segment { end: prompt.end.min(input), ..prompt }].into());
        }
        request
    }
}
