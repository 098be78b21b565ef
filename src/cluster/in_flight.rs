//! A request between its first attempt and its end: the stage that it is at, and the times that it has gathered.

use enum_map::EnumMap;

use super::ids::{HostedApiId, PoolId, ReplicaSetId, SessionId, TenantId};
use super::kv_transfers::KvProgress;
use super::pools::{Assignment, HostedCall};
use crate::metrics::{Ending, Outcome, Phase};
use crate::replica::Timing;
use crate::units::Time;
use crate::workload::Request;

/// Where the current attempt is, with all that it holds there.
///
/// A disaggregated request goes one of two ways, and holds KV on both replicas while that moves:
/// - `Prefilling`, `AwaitingDecodeRoom`, `Transferring`, `Generating`;
/// - `Reserving`, `PrefillingReserved`, `Transferring`, `Generating`.
#[derive(Debug, Clone, Copy)]
pub(super) enum Stage {
    /// On its way to the gateway, or waiting to be sent again.
    Sending,
    /// It holds nothing in any pool. In this stage and all below, the gateway counts it as in flight.
    Admitted,
    Hosted {
        api: HostedApiId,
        call: HostedCall,
    },
    Prefilling {
        prefill: Assignment,
        decode_set: ReplicaSetId,
    },
    /// Its prompt is computed, and it is in the decode replica's queue.
    AwaitingDecodeRoom {
        prefill: Assignment,
        decode: Assignment,
    },
    /// It is in the decode replica's queue, and no replica has its prompt yet.
    Reserving {
        decode: Assignment,
        prefill_set: ReplicaSetId,
    },
    /// The decode replica has set memory aside, so layers can leave while the prompt is computed.
    PrefillingReserved {
        prefill: Assignment,
        decode: Assignment,
        kv: KvProgress,
    },
    Transferring {
        prefill: Assignment,
        decode: Assignment,
        kv: KvProgress,
    },
    /// On the replica that generates its output, whether queued or running.
    Generating(Assignment),
}

impl Stage {
    /// Its places on replicas, the prefill replica's first.
    pub(super) fn assignments(&self) -> impl Iterator<Item = &Assignment> {
        let (first, second) = match self {
            Self::Sending | Self::Admitted | Self::Hosted { .. } => (None, None),
            Self::Prefilling { prefill: only, .. } | Self::Reserving { decode: only, .. } | Self::Generating(only) => {
                (Some(only), None)
            }
            Self::AwaitingDecodeRoom { prefill, decode }
            | Self::PrefillingReserved { prefill, decode, .. }
            | Self::Transferring { prefill, decode, .. } => (Some(prefill), Some(decode)),
        };
        first.into_iter().chain(second)
    }
}

/// The times of a prompt that was computed on another replica than the output.
#[derive(Debug, Clone, Copy)]
pub(super) struct HandoffTimes {
    pub queued: Time,
    pub prefilling: Time,
    /// How much later than its last step the prompt left a pipeline.
    pub lag: Time,
    /// When its KV was whole and had somewhere to go.
    pub movable: Time,
    /// When the decode replica could use its KV. It is zero until then.
    pub resumed: Time,
}

impl HandoffTimes {
    pub(super) fn new(prefill: &Timing, now: Time) -> Self {
        Self {
            queued: prefill.admitted - prefill.arrived,
            prefilling: prefill.first_token - prefill.admitted,
            lag: prefill.lag,
            movable: now,
            resumed: Time::ZERO,
        }
    }
}

/// One attempt's time on the network.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct RoundTrip {
    pub uplink: Time,
    pub downlink: Time,
}

/// What the parts of a cluster pass among them. None of them keeps it between events but the clients.
#[derive(Debug)]
pub(super) struct InFlightRequest {
    pub request: Request,
    pub tenant: TenantId,
    pub session: Option<SessionId>,
    /// Its session again, if that asks to stay on one replica.
    pub affinity: Option<SessionId>,
    pub priority: u8,
    /// It is the first request of its task, and has not had a token yet.
    pub opens_task: bool,
    /// When its first attempt was sent.
    pub sent: Time,
    pub retries: u32,
    /// Time spent on earlier attempts, and on answers that were escalated.
    pub lost: Time,
    pub round_trip: RoundTrip,
    /// The pool that is to answer again once the current one has.
    pub escalate_to: Option<PoolId>,
    /// When it was given to its current pool.
    pub dispatched: Time,
    pub stage: Stage,
    pub handoff: Option<HandoffTimes>,
}

impl InFlightRequest {
    /// A task of one request, at the highest priority.
    #[inline]
    pub(super) fn new(request: Request, tenant: TenantId, now: Time) -> Self {
        Self {
            request,
            tenant,
            session: None,
            affinity: None,
            priority: 0,
            opens_task: true,
            sent: now,
            retries: 0,
            lost: Time::ZERO,
            round_trip: RoundTrip::default(),
            escalate_to: None,
            dispatched: now,
            stage: Stage::Sending,
            handoff: None,
        }
    }

    /// The request on its client's clock. `timing` is that of whatever made the answer.
    #[inline]
    pub(super) fn outcome(&self, ending: Ending, timing: &Timing, is_streamed: bool) -> Outcome {
        let delivery = timing.lag + self.round_trip.downlink;
        let end = timing.last_token + delivery;
        let arrival = |token: Time| if is_streamed || token == Time::NEVER { token + delivery } else { end };
        Outcome {
            tenant: self.tenant.index(),
            ending,
            retries: self.retries,
            input_tokens: self.request.input,
            output_tokens: self.request.output,
            sent: self.sent,
            first_token: arrival(timing.first_token),
            first_answer: arrival(timing.first_answer),
            end,
            generation: timing.last_token - timing.first_token,
            longest_gap: timing.longest_gap,
            phases: self.phases(timing, end),
        }
    }

    /// The gateway's phase is what the others leave.
    #[inline]
    fn phases(&self, timing: &Timing, end: Time) -> EnumMap<Phase, Time> {
        let mut phases = EnumMap::default();
        let (queued, generation) = (timing.admitted - timing.arrived, timing.last_token - timing.first_token);
        if let Some(handoff) = &self.handoff {
            phases[Phase::Queue] = handoff.queued;
            phases[Phase::Prefill] = handoff.prefilling + handoff.lag;
            phases[Phase::Transfer] = handoff.resumed - handoff.movable - handoff.lag;
            phases[Phase::DecodeQueue] = queued + (timing.first_token - handoff.resumed);
        } else {
            phases[Phase::Queue] = queued;
            phases[Phase::Prefill] = timing.first_token - timing.admitted + timing.lag;
        }
        phases[Phase::Network] = self.round_trip.uplink + self.round_trip.downlink;
        phases[Phase::Retries] = self.lost;
        phases[Phase::Decode] = generation - timing.stalled;
        phases[Phase::Stalls] = timing.stalled.min(generation);
        phases[Phase::Gateway] = phases.values().fold(end - self.sent, |rest, &time| rest - time);
        phases
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::fixtures::request;

    /// It is sent at 100, and takes 5 to the gateway and 3 back.
    fn in_flight() -> InFlightRequest {
        let round_trip = RoundTrip { uplink: Time(5), downlink: Time(3) };
        InFlightRequest { round_trip, ..InFlightRequest::new(request(1, 2), TenantId::new(0), Time(100)) }
    }

    fn timing(times: [u64; 4]) -> Timing {
        let [arrived, admitted, first_token, last_token] = times.map(Time);
        Timing { admitted, first_token, first_answer: first_token, last_token, ..Timing::instant(arrived) }
    }

    #[test]
    fn without_streaming_the_first_token_arrives_with_the_last() {
        let outcome = |is_streamed| in_flight().outcome(Ending::Served(0), &timing([110, 120, 150, 200]), is_streamed);
        assert_eq!([outcome(true).ttft(), outcome(false).ttft(), outcome(true).e2e()], [53, 103, 103].map(Time));
    }

    #[test]
    fn a_handoff_splits_its_time_between_both_replicas_and_the_link() {
        let prefilled = HandoffTimes::new(&timing([107, 120, 150, 150]), Time(150));
        let handoff = Some(HandoffTimes { movable: Time(154), resumed: Time(170), ..prefilled });
        let decode = Timing { stalled: Time(9), ..timing([150, 154, 171, 200]) };
        let phases = InFlightRequest { handoff, ..in_flight() }.outcome(Ending::Served(0), &decode, true).phases;
        // Network, gateway, retries, queue, prefill, transfer, decode queue, decode and stalls.
        assert_eq!(phases.into_array(), [8, 2, 0, 13, 30, 16, 4 + 1, 20, 9].map(Time));
    }
}
