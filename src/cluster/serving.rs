//! One attempt's way through the pools: what each event does to its [`Stage`].

use super::event_queue::{EventQueue, Timer};
use super::ids::{PoolId, ReplicaSetId};
use super::in_flight::{HandoffTimes, InFlightRequest, Stage};
use super::kv_transfers::{HandoffOrder, KvPart, KvTransfers};
use super::pools::{Assignment, Origin, Pool, Pools, Submission};
use crate::metrics::{Refusal, Span};
use crate::replica::{AttemptId, EngineEvent, Timing};
use crate::scenario::Role;

/// An attempt that is refused has to be cancelled, since it may still hold a place.
pub(super) type Step = Result<Progress, Refusal>;

/// What an event means for the attempt's client.
#[derive(Debug, Clone, Copy)]
pub(super) enum Progress {
    Pending,
    /// It has had its first token, or has no queue ahead of that.
    Responding,
    /// Its answer is whole, and it holds nothing in the pool any more.
    Answered {
        pool: PoolId,
        timing: Timing,
    },
}

/// One attempt, and the parts that serve it, for the length of one event.
pub(super) struct Serving<'e, 'a> {
    pub attempt: AttemptId,
    pub request: &'e mut InFlightRequest,
    pub pools: &'e mut Pools<'a>,
    pub transfers: &'e mut KvTransfers<'a>,
    pub events: &'e mut EventQueue,
    pub measured: Span,
}

impl Serving<'_, '_> {
    /// Gives an admitted attempt to a pool.
    #[inline]
    pub(super) fn start(&mut self, pool: PoolId) -> Step {
        self.request.dispatched = self.events.now();
        self.request.handoff = None;
        match self.pools.get(pool) {
            Pool::Hosted(api) => {
                let request = &self.request.request;
                let call = self.pools.api(api).start(request, self.request.retries, self.events.now())?;
                self.events.schedule(call.ends(request), Timer::HostedReply(self.attempt));
                self.request.stage = Stage::Hosted { api, call };
                Ok(Progress::Responding)
            }
            Pool::Replicas(set) => {
                match self.pools.decode_partner(set) {
                    None => {
                        self.request.stage = Stage::Generating(self.assign(set, Role::Colocated, Origin::Gateway)?)
                    }
                    Some(decode_set) => self.start_handoff(set, decode_set)?,
                }
                Ok(Progress::Pending)
            }
        }
    }

    fn start_handoff(&mut self, prefill_set: ReplicaSetId, decode_set: ReplicaSetId) -> Result<(), Refusal> {
        self.request.stage = match self.transfers.order(self.request.request.input, decode_set) {
            HandoffOrder::DecodeOnly => Stage::Generating(self.assign(decode_set, Role::Colocated, Origin::Gateway)?),
            HandoffOrder::DecodeFirst => {
                Stage::Reserving { decode: self.assign(decode_set, Role::Decode, Origin::Gateway)?, prefill_set }
            }
            HandoffOrder::PrefillFirst => {
                Stage::Prefilling { prefill: self.assign(prefill_set, Role::Prefill, Origin::Gateway)?, decode_set }
            }
        };
        Ok(())
    }

    /// Acts on what one of its replicas reports.
    #[inline]
    pub(super) fn on_report(&mut self, report: &EngineEvent) -> Step {
        match (report, &mut self.request.stage) {
            (&EngineEvent::Dropped(reason), _) => return Err(reason),
            (EngineEvent::FirstToken, Stage::Generating(assignment)) => {
                self.pools.set(assignment.set()).prompt_computed(assignment);
                return Ok(Progress::Responding);
            }
            (&EngineEvent::Finished(timing), Stage::Generating(assignment)) => {
                let set = self.pools.set(assignment.set());
                set.release(assignment, self.events.now());
                self.request.stage = Stage::Admitted;
                return Ok(Progress::Answered { pool: set.pool(), timing });
            }
            (EngineEvent::FirstToken | EngineEvent::Finished(_), stage) => unreachable!("{report:?} at {stage:?}"),
            (&EngineEvent::Admitted { cached }, _) => self.on_admitted(cached)?,
            (EngineEvent::Prefilled(timing), _) => self.on_prefilled(timing)?,
        }
        Ok(Progress::Pending)
    }

    /// The replica that it was last queued on has taken it. A decode replica's `cached` tokens need no transfer.
    fn on_admitted(&mut self, cached: u32) -> Result<(), Refusal> {
        let uncached = self.request.request.input - cached;
        match self.request.stage {
            Stage::Reserving { decode, prefill_set } => {
                let prefill = self.assign(prefill_set, Role::Prefill, Origin::Partner)?;
                let kv = self.transfers.prepare(prefill_set, uncached);
                self.request.stage = Stage::PrefillingReserved { prefill, decode, kv };
            }
            Stage::AwaitingDecodeRoom { prefill, decode } => {
                if let Some(handoff) = &mut self.request.handoff {
                    handoff.movable = self.events.now();
                }
                let kv = self.transfers.prepare(prefill.set(), uncached);
                self.request.stage = Stage::Transferring { prefill, decode, kv };
                self.send_kv(KvPart::Rest);
            }
            Stage::PrefillingReserved { .. } if self.transfers.is_layerwise() => self.send_kv(KvPart::EarlyLayers),
            _ => {}
        }
        Ok(())
    }

    fn on_prefilled(&mut self, timing: &Timing) -> Result<(), Refusal> {
        self.request.handoff = Some(HandoffTimes::new(timing, self.events.now()));
        if let Stage::Prefilling { prefill, .. } | Stage::PrefillingReserved { prefill, .. } = &mut self.request.stage {
            self.pools.set(prefill.set()).prompt_computed(prefill);
        }
        match self.request.stage {
            Stage::Prefilling { prefill, decode_set } => {
                let decode = self.assign(decode_set, Role::Decode, Origin::Partner)?;
                self.request.stage = Stage::AwaitingDecodeRoom { prefill, decode };
            }
            Stage::PrefillingReserved { prefill, decode, kv } => {
                self.request.stage = Stage::Transferring { prefill, decode, kv };
                if !kv.is_moving() {
                    self.send_kv(KvPart::Rest);
                }
            }
            ref stage => unreachable!("a prompt is computed at {stage:?}"),
        }
        Ok(())
    }

    /// One link has carried one part of its KV.
    pub(super) fn on_link_done(&mut self) {
        match &mut self.request.stage {
            Stage::PrefillingReserved { kv, .. } => kv.link_done(),
            Stage::Transferring { prefill, decode, kv } => {
                kv.link_done();
                if kv.is_moving() {
                    return;
                }
                if kv.has_unsent() {
                    self.send_kv(KvPart::Rest);
                } else {
                    let (prefill, decode) = (*prefill, *decode);
                    self.resume(&prefill, decode);
                }
            }
            stage => unreachable!("KV moves at {stage:?}"),
        }
    }

    /// The last byte has left. When it arrives, the prefill replica frees its copy and the decode replica takes over.
    fn resume(&mut self, prefill: &Assignment, decode: Assignment) {
        let handoff = self.request.handoff.as_mut().expect("all KV moves only after its prompt is computed");
        let arrives = self.events.now() + handoff.lag + self.transfers.latency(decode.set());
        self.pools.set(prefill.set()).cancel(prefill, arrives, self.events);
        handoff.resumed = self.pools.set(decode.set()).resume(&decode, arrives, self.events);
        self.request.stage = Stage::Generating(decode);
    }

    /// Answers [`Timer::HostedReply`].
    pub(super) fn on_hosted_reply(&mut self) -> Step {
        let Stage::Hosted { api, call } = self.request.stage else {
            unreachable!("an API replies at {:?}", self.request.stage)
        };
        self.request.stage = Stage::Admitted;
        let timing = self.pools.finish_hosted(api, &call, &self.request.request, self.measured)?;
        Ok(Progress::Answered { pool: self.pools.api(api).pool(), timing })
    }

    /// Frees whatever it holds in the pools. KV that is already on a link still crosses it.
    pub(super) fn cancel(&mut self) {
        let now = self.events.now();
        match &self.request.stage {
            Stage::Sending => return,
            Stage::Hosted { api, call } => self.pools.api(*api).end(call, &self.request.request, now, self.measured),
            stage => {
                for assignment in stage.assignments() {
                    self.pools.set(assignment.set()).cancel(assignment, now, self.events);
                }
            }
        }
        self.request.stage = Stage::Admitted;
    }

    #[inline]
    fn assign(&mut self, set: ReplicaSetId, role: Role, origin: Origin) -> Result<Assignment, Refusal> {
        let InFlightRequest { ref request, priority, affinity, .. } = *self.request;
        let submission = Submission { attempt: self.attempt, request, role, origin, priority, session: affinity };
        self.pools.assign(set, submission, self.events)
    }

    fn send_kv(&mut self, part: KvPart) {
        if let Stage::PrefillingReserved { prefill, decode, kv } | Stage::Transferring { prefill, decode, kv } =
            &mut self.request.stage
        {
            self.transfers.send(self.attempt, kv, part, [prefill, decode], self.measured, self.events);
        }
    }
}
