//! Inputs that the unit tests of a cluster's parts share.

use super::event_queue::{Event, EventQueue, Timer};
use crate::deployment::ResolvedScenario;
use crate::scenario::Source;
use crate::units::Time;
use crate::workload::Request;

/// Its KV is 32 layers x 8 heads x 128 x 2 (keys and values) x 2 bytes = 131,072 bytes a token.
const SCENARIO: &str = "model: llama-3.1-8b
pools: {main: {hardware: h100-sxm}}
workload: {concurrency: 1, requests: 10, input_tokens: 100, output_tokens: 10}";

/// One pool and one client, changed by overrides of the form `PATH=VALUE`.
pub(super) fn resolved(overrides: &[&str]) -> ResolvedScenario {
    let mut source = Source::parse(SCENARIO).unwrap();
    for assignment in overrides {
        source.assign(assignment).unwrap();
    }
    ResolvedScenario::of(&source.resolve().unwrap()).unwrap()
}

pub(super) fn request(input: u32, output: u32) -> Request {
    Request { key: 1, input, output, reasoning: 0, max_output: output, prefix: None, retrieval: Time::ZERO }
}

/// An empty queue for up to 16 replicas, whose clock is at `seconds`.
pub(super) fn queue_at(seconds: f64) -> EventQueue {
    let mut events = EventQueue::new(16);
    events.schedule(Time::from_secs(seconds), Timer::Sample);
    events.next();
    events
}

/// Takes the timers that come before any replica wakes, and leaves the clock at the last of them.
pub(super) fn timers(events: &mut EventQueue) -> Vec<(Time, Timer)> {
    let mut timers = Vec::new();
    while let Some(Event::Timer(timer)) = events.next() {
        timers.push((events.now(), timer));
    }
    timers
}
