//! Draws what one request or turn looks like: its lengths, its system prompt and its delays.

use rand::RngExt;

use super::request::Request;
use super::sampler::Sampler;
use crate::formats::trace::Segment;
use crate::random::{Generator, Stream, combine};
use crate::scenario::{SharedPrefix, Workload};
use crate::units::Time;

/// A workload's distributions, ready to draw from.
pub(super) struct RequestShapes {
    seed: u64,
    input: Sampler,
    answer: Sampler,
    reasoning: Sampler,
    retrieval: Option<Sampler>,
    turns: Sampler,
    think_time: Sampler,
    tool_time: Sampler,
    calls_per_turn: u32,
    shared_prefix: Option<SharedPrefix>,
    max_output: Option<u32>,
    clipped_outputs: u64,
}

impl RequestShapes {
    pub(super) fn new(workload: &Workload, seed: u64) -> Self {
        let session = workload.session.as_ref();
        Self {
            seed,
            input: Sampler::new(workload.input_tokens.as_ref()),
            answer: Sampler::new(workload.output_tokens.as_ref()),
            reasoning: Sampler::new(workload.reasoning_tokens.as_ref()),
            retrieval: workload.retrieval.as_ref().map(|retrieval| Sampler::new(Some(retrieval))),
            turns: Sampler::new(session.map(|session| &session.turns)),
            think_time: Sampler::new(session.and_then(|session| session.think_time.as_ref())),
            tool_time: Sampler::new(session.and_then(|session| session.tool_time.as_ref())),
            calls_per_turn: session.map_or(1, |session| session.parallel_calls),
            shared_prefix: workload.shared_prefix,
            max_output: workload.max_output_tokens,
            clipped_outputs: 0,
        }
    }

    /// The tokens of a prompt and of its answer.
    #[inline]
    pub(super) fn lengths(&self, rng: &mut Generator) -> (u32, u32) {
        (self.input.count(rng).max(1), self.answer.count(rng))
    }

    pub(super) fn turns(&self, rng: &mut Generator) -> u32 {
        self.turns.count(rng).max(1)
    }

    pub(super) fn calls_per_turn(&self) -> u32 {
        self.calls_per_turn
    }

    /// The think time and the tool time before a turn.
    pub(super) fn pause(&self, rng: &mut Generator) -> Time {
        self.think_time.time(rng) + self.tool_time.time(rng)
    }

    pub(super) fn system_prompt(&self, rng: &mut Generator) -> Option<Segment> {
        let prefix = self.shared_prefix?;
        Some(Segment { key: combine(!self.seed, rng.random_range(0..prefix.groups).into()), end: prefix.tokens })
    }

    /// A request of these lengths, with its reasoning and retrieval drawn and its output cut to the stated limit.
    #[inline]
    pub(super) fn request(&mut self, key: u64, input: u32, answer: u32, rng: &mut Generator) -> Request {
        let reasoning = self.reasoning.count(rng);
        let wanted = answer.max(1) + reasoning;
        let max_output = self.max_output.unwrap_or(wanted);
        self.clipped_outputs += u64::from(wanted > max_output);
        let output = wanted.min(max_output);
        let retrieval = self.retrieval.as_ref().map_or(Time::ZERO, |delay| delay.time(&mut Stream::Retrieval.of(key)));
        Request { key, input, output, reasoning: reasoning.min(output), max_output, prefix: None, retrieval }
    }

    pub(super) fn clipped_outputs(&self) -> u64 {
        self.clipped_outputs
    }
}
