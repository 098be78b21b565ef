//! The traffic: when requests arrive, and how long they are.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::defaults::{is_default, one};
use super::distribution::Distribution;
use crate::error::{Result, ensure, within};
use crate::units::{Rate, Share, Time, significant};

/// How the gaps between open-loop arrivals are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Arrivals {
    /// Exponential gaps.
    Poisson,
    /// Equal gaps.
    Even,
    /// Gamma gaps of this shape, as in `vllm bench serve`: 1 is Poisson, and lower is burstier.
    Gamma {
        /// The square of the gaps' mean over their standard deviation.
        burstiness: f64,
    },
}

/// Which part of a run the results cover.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// Leave out the opening ramp, and the drain after the last admission.
    Steady,
    /// Everything, as benchmark clients do.
    All,
}

/// A system prompt that requests share.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SharedPrefix {
    /// Its length, which is part of `input_tokens`.
    pub tokens: u32,
    /// How many different ones there are.
    #[serde(default = "one")]
    pub groups: u32,
}

/// Turns that each wait for the last answer, and add `input_tokens` to all earlier input and output.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Session {
    /// Turns in one session.
    pub turns: Distribution<u32>,
    /// A person's pause between turns.
    pub think_time: Option<Distribution<Time>>,
    /// A tool's work between turns. It adds to `think_time`.
    pub tool_time: Option<Distribution<Time>>,
    /// Independent calls in each turn.
    #[serde(default = "one")]
    pub parallel_calls: u32,
    /// Send every turn to the replica that served the last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub affinity: bool,
}

/// A cosine over the day. A run starts at midnight.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Daily {
    /// The hour of the peak, from 0 to 24.
    pub peak_hour: f64,
    /// The level twelve hours away, as a share of the peak.
    pub trough: Share,
}

impl Daily {
    /// The level at a time, as a share of the peak.
    pub fn level(self, at: Time) -> f64 {
        let wave = ((at.secs() / 3600.0 - self.peak_hour) / 24.0 * std::f64::consts::TAU).cos();
        self.trough.0 + (1.0 - self.trough.0) * f64::midpoint(1.0, wave)
    }

    pub(super) fn check(self) -> Result<()> {
        within("daily.peak_hour", self.peak_hour, 0.0..=24.0)
    }
}

/// A change of load.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    /// When it starts.
    pub at: Time,
    /// The load from then on, as a multiple of `rate`.
    pub load: f64,
}

/// How much traffic a workload offers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Load {
    /// An open loop, whose tasks arrive however slow the answers are.
    Rate(Rate),
    /// A closed loop, whose clients each wait for one task before they start the next.
    Clients(u32),
}

impl Load {
    /// A tenant's share of it, which is at least one client.
    pub(super) fn part(self, share: Share) -> Self {
        match self {
            // Rounding keeps 30% of 10/s at 3/s.
            Self::Rate(rate) => Self::Rate(Rate(significant(rate.0 * share.0, 12))),
            Self::Clients(clients) => Self::Clients((f64::from(clients) * share.0).round().max(1.0) as u32),
        }
    }
}

/// One stream of requests.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    /// An open loop at this rate, for the whole cluster. With `trace`, its times are scaled to this mean rate.
    pub rate: Option<Rate>,
    /// A closed loop of this many clients. With `trace`, only its lengths are used.
    pub concurrency: Option<u32>,
    /// A file of requests: Azure, Vidur, BurstGPT, Mooncake, Bailian, or CSV of arrival_s,input_tokens,output_tokens.
    pub trace: Option<PathBuf>,
    /// Default: poisson.
    pub arrivals: Option<Arrivals>,
    /// Steps of load over time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schedule: Vec<Stage>,
    /// Load that follows the day; `rate` is its peak.
    pub daily: Option<Daily>,
    /// How many to send. Default: enough for a p99, and 20 request lifetimes.
    pub requests: Option<u64>,
    /// How many sessions to start.
    pub sessions: Option<u64>,
    /// How long to send for.
    pub duration: Option<Time>,
    /// Prompt length; in a session, what each turn adds.
    pub input_tokens: Option<Distribution<u32>>,
    /// Answer length.
    pub output_tokens: Option<Distribution<u32>>,
    /// The limit that requests state, and engines reserve by. Default: each request's own length.
    pub max_output_tokens: Option<u32>,
    /// Generated before the answer, on top of `output_tokens`.
    pub reasoning_tokens: Option<Distribution<u32>>,
    /// Text that prompts start with, and that a prefix cache can keep.
    pub shared_prefix: Option<SharedPrefix>,
    /// A delay before inference, such as a vector search. It counts in TTFT.
    pub retrieval: Option<Distribution<Time>>,
    /// Conversations or agent tasks.
    pub session: Option<Session>,
    /// Default: steady, but all for replayed traces and for load that changes over time.
    pub measure: Option<Measure>,
}

impl Workload {
    /// The most tokens in a prompt or an answer.
    pub const TOKEN_LIMIT: u32 = crate::formats::trace::TOKEN_LIMIT;
    /// The most requests in a run.
    pub const REQUEST_LIMIT: u64 = 1_000_000_000;
    /// The most clients of a closed loop.
    pub const CONCURRENCY_LIMIT: u32 = 1_000_000;

    /// The stated load. A trace that is replayed at its own pace has none.
    pub fn load(&self) -> Option<Load> {
        self.rate.map(Load::Rate).or(self.concurrency.map(Load::Clients))
    }

    /// Replaces the rate, or the clients.
    pub fn set_load(&mut self, load: Load) {
        match load {
            Load::Rate(rate) => self.rate = Some(rate),
            Load::Clients(clients) => self.concurrency = Some(clients),
        }
    }

    /// Whether the rate changes over time.
    pub fn is_shaped(&self) -> bool {
        self.daily.is_some() || !self.schedule.is_empty()
    }

    pub(super) fn check(&self) -> Result<()> {
        let (open, closed, traced) = (self.rate.is_some(), self.concurrency.is_some(), self.trace.is_some());
        ensure!(open || closed || traced, "give the load, as `rate: 8/s`, `concurrency: 64` or `trace: PATH`");
        ensure!(!(open && closed), "give `rate` or `concurrency`, not both; set the other to null");
        within("rate", self.rate.unwrap_or(Rate(1.0)), Rate(1e-6)..=Rate(1e7))?;
        within("concurrency", self.concurrency.unwrap_or(1), 1..=Self::CONCURRENCY_LIMIT)?;
        for (key, given) in [("arrivals", self.arrivals.is_some()), ("schedule or daily", self.is_shaped())] {
            ensure!(!given || open, "{key}: this shapes a `rate`, and there is none");
        }
        if let Some(Arrivals::Gamma { burstiness }) = self.arrivals {
            within("arrivals.gamma.burstiness", burstiness, 0.001..=1e6)?;
        }
        self.check_count()?;
        let most = f64::from(Self::TOKEN_LIMIT);
        for (key, lengths) in [("input_tokens", &self.input_tokens), ("output_tokens", &self.output_tokens)] {
            ensure!(traced || lengths.is_some(), "missing key `{key}`, as in `{key}: 1024`");
            ensure!(
                !traced || lengths.is_none(),
                "{key}: the trace gives the lengths; remove this key, or set it to null"
            );
            lengths.iter().try_for_each(|lengths| lengths.shape.check(key, 1.0, most))?;
        }
        self.reasoning_tokens.iter().try_for_each(|lengths| lengths.shape.check("reasoning_tokens", 0.0, most))?;
        within("max_output_tokens", self.max_output_tokens.unwrap_or(1), 1..=Self::TOKEN_LIMIT)?;
        if let Some(prefix) = self.shared_prefix {
            let longest = self.input_tokens.as_ref().map_or(most, |lengths| lengths.shape.range().1);
            within("shared_prefix.tokens, which is part of input_tokens", prefix.tokens, 0..=longest as u32)?;
            within("shared_prefix.groups", prefix.groups, 1..=u32::MAX)?;
        }
        if let Some(session) = &self.session {
            ensure!(!traced, "session: a trace already holds every turn; remove one of the two");
            session.turns.shape.check("session.turns", 1.0, 100_000.0)?;
            within("session.parallel_calls", session.parallel_calls, 1..=10_000)?;
        }
        self.daily.iter().try_for_each(|daily| daily.check())?;
        ensure!(self.schedule.is_sorted_by(|a, b| a.at < b.at), "schedule: list the stages in order of time");
        self.schedule.iter().try_for_each(|stage| within("schedule: load", stage.load, 0.0..=1e4))
    }

    fn check_count(&self) -> Result<()> {
        ensure!(self.sessions.is_none() || self.session.is_some(), "sessions: there is no `session`; give `requests`");
        ensure!(self.requests.is_none() || self.session.is_none(), "requests: with `session`, the count is `sessions`");
        let count = self.requests.or(self.sessions);
        ensure!(
            count.is_none() || self.duration.is_none(),
            "give a count or a `duration`, not both; set the other to null"
        );
        within(
            if self.session.is_some() { "sessions" } else { "requests" },
            count.unwrap_or(1),
            1..=Self::REQUEST_LIMIT,
        )?;
        within("duration", self.duration.unwrap_or(Time::SECOND), Time::MILLISECOND..=Time::LIMIT)
    }
}
