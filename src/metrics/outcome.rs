//! How one request ended, and its latencies as the user saw them.

use enum_map::{Enum, EnumMap};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use crate::units::Time;

/// Why a request was not served. The names in JSON are the words that reports use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's name in JSON explains it")]
pub enum Refusal {
    #[serde(rename = "longer than max_context")]
    TooLongForModel,
    #[serde(rename = "prompt larger than the KV pool")]
    TooLongForPool,
    #[serde(rename = "over a rate limit")]
    RateLimited,
    #[serde(rename = "shed by the gateway")]
    Shed,
    #[serde(rename = "circuit breaker open")]
    BreakerOpen,
    #[serde(rename = "no replica up")]
    NoReplica,
    #[serde(rename = "grew larger than the KV pool")]
    OutgrewPool,
    #[serde(rename = "timed out")]
    TimedOut,
    #[serde(rename = "its replica failed")]
    ReplicaFailed,
    #[serde(rename = "API error")]
    ApiError,
}

impl Refusal {
    /// A request is rejected before any work on it, and fails after some.
    pub fn is_rejection(self) -> bool {
        self < Self::OutgrewPool
    }

    /// Whether it comes from a lack of capacity.
    pub fn shows_overload(self) -> bool {
        matches!(self, Self::Shed | Self::TimedOut | Self::BreakerOpen)
    }

    /// Whether another attempt could end differently.
    pub fn is_transient(self) -> bool {
        !matches!(self, Self::TooLongForModel | Self::TooLongForPool | Self::OutgrewPool)
    }
}

/// Where a request's time went. The phases add up to its end-to-end latency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum, EnumIter, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    /// Round trips, and setting up a connection.
    Network,
    /// Retrieval, the gateway, its cache look-up, and the engine's front end.
    Gateway,
    /// Attempts before the last, and the waits between them.
    Retries,
    /// Waiting to be admitted for prefill.
    Queue,
    /// From admission to the end of the prompt.
    Prefill,
    /// KV on its way, after prefill has ended.
    Transfer,
    /// Waiting for room in the decode pool, and for the first token there.
    DecodeQueue,
    /// Steps that generate its tokens after the first.
    Decode,
    /// Decode held up by others' prompts, or by preemption.
    Stalls,
}

/// The three ways to end, of which the last is split by [`Refusal::is_rejection`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// By a pool, given by its position in the scenario.
    Served(usize),
    /// From the semantic cache.
    Cached {
        /// The answer did not fit the question.
        wrong: bool,
    },
    /// Without an answer, after any retries.
    Refused(Refusal),
}

/// One request, on the client's clock.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Outcome {
    /// Its tenant's position in the scenario.
    pub tenant: usize,
    /// How its last attempt ended.
    pub ending: Ending,
    /// Attempts after the first.
    pub retries: u32,
    /// The whole prompt, whether or not it was cached.
    pub input_tokens: u32,
    /// Generated tokens, reasoning included.
    pub output_tokens: u32,
    /// When the first attempt was sent.
    pub sent: Time,
    /// When the first token arrived.
    pub first_token: Time,
    /// When the first token after any reasoning arrived, or [`Time::NEVER`].
    pub first_answer: Time,
    /// When the last token, or the refusal, arrived.
    pub end: Time,
    /// From the first token to the last, as they were generated.
    pub generation: Time,
    /// The longest gap between tokens. It is tracked only if an SLO limits it.
    pub longest_gap: Time,
    /// Those of a completed request add up to its end-to-end latency.
    pub phases: EnumMap<Phase, Time>,
}

impl Outcome {
    /// Time to first token, from when the first attempt was sent.
    pub fn ttft(&self) -> Time {
        self.first_token - self.sent
    }

    /// Time to first answer token, unless reasoning used up the whole output.
    pub fn ttfat(&self) -> Option<Time> {
        (self.first_answer != Time::NEVER).then(|| self.first_answer - self.sent)
    }

    /// From when the first attempt was sent until the last token, or the refusal, arrived.
    pub fn e2e(&self) -> Time {
        self.end - self.sent
    }

    /// Time per output token after the first, if a pool generated more than one.
    pub fn tpot(&self) -> Option<Time> {
        let generated = matches!(self.ending, Ending::Served(_)) && self.output_tokens > 1;
        generated.then(|| Time(self.generation.0 / u64::from(self.output_tokens - 1)))
    }

    /// The reason, unless it completed.
    pub fn refusal(&self) -> Option<Refusal> {
        if let Ending::Refused(reason) = self.ending { Some(reason) } else { None }
    }
}
