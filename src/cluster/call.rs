//! A request in flight, as the client and the gateway know it.

use enum_map::EnumMap;

use crate::metrics::Phase;
use crate::replica::{Handle, Timing};
use crate::units::Time;
use crate::workload::Request;

/// A request's place on a replica.
#[derive(Debug, Clone, Copy)]
pub(super) struct Seat {
    pub node: u32,
    pub handle: Handle,
    /// When it reaches the scheduler; no command may overtake it.
    pub arrives: Time,
    /// Prompt tokens that the router still counts as to be computed.
    pub pending: u32,
}

/// The state of one attempt's way through the pools.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Journey {
    /// The pool that was chosen, and the one that generates the output.
    pub entry: u32,
    pub pool: u32,
    /// Where its output is generated.
    pub seat: Option<Seat>,
    /// Where its prompt is computed, if elsewhere.
    pub prefill: Option<Seat>,
    /// It counts towards the gateway's requests in flight.
    pub admitted: bool,
    pub prefilled: bool,
    /// Link transfers under way, and the bytes still to be sent.
    pub flows: u8,
    pub unsent: f64,
    pub began: Time,
    /// On a hosted pool: when its first token is due, and the gap between tokens unless it is to fail.
    pub hosted: Option<(Time, Option<Time>)>,
    /// When its KV was free to move, and when it had arrived.
    pub movable: Time,
    pub resumed: Time,
    /// Its times on the prefill replica.
    pub queued: Time,
    pub prefilling: Time,
    pub lag: Time,
}

#[derive(Debug)]
pub(super) struct Call {
    pub request: Request,
    pub tenant: u32,
    pub session: Option<u32>,
    /// Its task has not had a first token yet.
    pub opens_task: bool,
    /// Names the current attempt. Events for any other are ignored.
    pub attempt: u32,
    pub retries: u32,
    pub escalate_to: Option<u32>,
    pub sent: Time,
    /// The current attempt's way to the gateway and back.
    pub uplink: Time,
    pub downlink: Time,
    /// Time spent on earlier attempts.
    pub lost: Time,
    pub journey: Journey,
}

impl Call {
    /// Time by phase, for a request that its last replica timed so. The gateway's is what the others leave.
    #[inline]
    pub(super) fn phases(&self, timing: &Timing, end: Time) -> EnumMap<Phase, Time> {
        let journey = &self.journey;
        let mut phases = EnumMap::default();
        let mut set = |phase: Phase, time: Time| phases[phase] = time;
        let (waited, generation) = (timing.admitted - timing.arrived, timing.last_token - timing.first_token);
        if journey.prefilled {
            set(Phase::Queue, journey.queued);
            set(Phase::Prefill, journey.prefilling + journey.lag);
            set(Phase::Transfer, journey.resumed - journey.movable - journey.lag);
            set(Phase::DecodeQueue, waited + (timing.first_token - journey.resumed));
        } else {
            set(Phase::Queue, waited);
            set(Phase::Prefill, timing.first_token - timing.admitted + timing.lag);
        }
        set(Phase::Network, self.uplink + self.downlink);
        set(Phase::Retries, self.lost);
        set(Phase::Decode, generation - timing.stalled);
        set(Phase::Stalls, timing.stalled.min(generation));
        phases[Phase::Gateway] = phases.values().fold(end - self.sent, |rest, &time| rest - time);
        phases
    }
}
