//! A conversation or an agent's task: turns whose context grows.

use super::request::Request;
use super::shapes::RequestShapes;
use crate::formats::trace::Segment;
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
    pub(super) fn new(key: u64, shapes: &RequestShapes) -> Self {
        let mut rng = Stream::Session.of(key);
        let turns_left = shapes.turns(&mut rng);
        let system_prompt = shapes.system_prompt(&mut rng);
        Self { key, rng, turns_left, calls: 0, context: 0, system_prompt }
    }

    pub(crate) fn is_over(&self) -> bool {
        self.turns_left == 0
    }

    pub(super) fn pause(&mut self, shapes: &RequestShapes) -> Time {
        shapes.pause(&mut self.rng)
    }

    /// The calls of the next turn.
    pub(super) fn next_turn(&mut self, shapes: &mut RequestShapes, requests: &mut Vec<Request>) {
        let parallel = shapes.calls_per_turn();
        let earlier = self.context;
        self.turns_left -= 1;
        for _ in 0..parallel {
            self.calls += 1;
            let (added, answer) = shapes.lengths(&mut self.rng);
            let input = (earlier + added).max(self.system_prompt.map_or(0, |prompt| prompt.end));
            let mut request = shapes.request(combine(self.key, self.calls), input, answer, &mut self.rng);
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
