//! A conversation or an agent's task: turns whose context grows.

use super::{Request, Segment, Traffic};
use crate::random::{Generator, Stream, combine};
use crate::scenario::Workload;
use crate::units::Time;

/// A session in progress. All its draws come from its own stream, so they do not depend on the cluster's timing.
#[derive(Debug)]
pub(crate) struct Conversation {
    key: u64,
    rng: Generator,
    turns_left: u32,
    calls: u64,
    /// All earlier input and output.
    context: u32,
    system_prompt: Option<Segment>,
}

impl Conversation {
    pub(super) fn new(key: u64, traffic: &Traffic<'_>) -> Self {
        let mut rng = Stream::Session.of(key);
        let turns_left = traffic.turns.count(&mut rng).max(1);
        let system_prompt = traffic.system_prompt(&mut rng);
        Self { key, rng, turns_left, calls: 0, context: 0, system_prompt }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.turns_left == 0
    }

    /// The think time and the tool time before the next turn.
    pub(crate) fn pause(&mut self, traffic: &Traffic<'_>) -> Time {
        traffic.think_time.time(&mut self.rng) + traffic.tool_time.time(&mut self.rng)
    }

    /// The calls of the next turn.
    pub(crate) fn next_turn(&mut self, traffic: &mut Traffic<'_>, requests: &mut Vec<Request>) {
        let parallel = traffic.workload.session.as_ref().map_or(1, |session| session.parallel_calls);
        let earlier = self.context;
        self.turns_left -= 1;
        for _ in 0..parallel {
            self.calls += 1;
            let added = traffic.input.count(&mut self.rng).max(1);
            let answer = traffic.output.count(&mut self.rng);
            let reasoning = traffic.reasoning.count(&mut self.rng);
            let input = (earlier + added).max(self.system_prompt.map_or(0, |prompt| prompt.end));
            let mut request = traffic.request(combine(self.key, self.calls), input, answer, reasoning);
            // The next prompt holds a lone call as it is, but not its hidden reasoning, nor parallel calls' own parts.
            let reusable = match (parallel, request.reasoning) {
                (1, 0) => input + request.output,
                (1, _) => input,
                _ => earlier,
            };
            let own = Segment { key: self.key, end: reusable.max(self.system_prompt.map_or(0, |prompt| prompt.end)) };
            request.prefix = Some(self.system_prompt.map_or_else(|| [own].into(), |prompt| [prompt, own].into()));
            self.context =
                (self.context + input - earlier + request.output - request.reasoning).min(10 * Workload::TOKEN_LIMIT);
            requests.push(request);
        }
    }
}
