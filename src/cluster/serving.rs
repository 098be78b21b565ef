//! Seating requests on replicas, waking the replicas, and acting on what they report.

use super::Simulation;
use super::call::{Journey, Seat};
use super::fleet::{Backend, Status};
use crate::metrics::Refusal;
use crate::replica::{AttemptId, Command, EngineEvent};
use crate::scenario::Role;
use crate::units::Time;

impl Simulation<'_, '_> {
    /// Starts an attempt's way through a pool.
    #[inline]
    pub(super) fn dispatch(&mut self, ticket: AttemptId, pool: u32) {
        let journey = &mut self.calls[ticket.slot as usize].journey;
        *journey = Journey { entry: pool, pool, admitted: true, began: self.now, ..Journey::default() };
        let fleet = &self.fleets[pool as usize];
        match fleet.backend {
            Backend::Api(_) => self.start_hosted(ticket, pool),
            Backend::Engines(_) if fleet.partners.is_empty() => self.seat(ticket, pool, Role::Colocated, true),
            Backend::Engines(_) => self.start_handoff(ticket, pool),
        }
    }

    /// Routes one leg of a request to a replica. The first leg passes the engine's front end.
    #[inline]
    pub(super) fn seat(&mut self, ticket: AttemptId, pool: u32, role: Role, first: bool) {
        let (call, engines) = (&mut self.calls[ticket.slot as usize], self.fleets[pool as usize].engines());
        let (request, config, first_node) = (&call.request, &engines.shared.config, engines.first_node);
        if request.input + request.output > config.deployment.max_context {
            return self.refuse(ticket, Refusal::TooLongForModel);
        }
        let tenant = &self.tenants[call.tenant as usize];
        let sticky =
            role != Role::Decode && tenant.tenant.workload.session.as_ref().is_some_and(|session| session.affinity);
        let session = call.session.filter(|_| sticky).map(|slot| &mut self.sessions[slot as usize]);
        let last = session.as_ref().and_then(|session| session.last_node?.checked_sub(first_node));
        // A decode worker is chosen by its load alone.
        let reads_caches = engines.router.reads_caches() && role != Role::Decode && request.prefix.is_some();
        let uncached = |replica: u32| match role {
            Role::Decode => 0,
            _ if reads_caches => {
                request.input - self.nodes[(first_node + replica) as usize].replica.cached_tokens(request, config)
            }
            _ => request.input,
        };
        let Some(replica) =
            last.filter(|&replica| engines.router.accepts(replica)).or_else(|| engines.router.pick(uncached))
        else {
            return self.refuse(ticket, Refusal::NoReplica);
        };
        let (node, pending) = (first_node + replica, uncached(replica));
        session.into_iter().for_each(|session| session.last_node = Some(node));
        engines.router.count(replica, request.input, pending, 1);
        let (per_request, per_token) = engines.frontend;
        let arrives = if first {
            self.now + per_request + Time(per_token.saturating_mul(request.input.into()))
        } else {
            self.now
        };
        let replica = &mut self.nodes[node as usize].replica;
        let handle = replica.submit(arrives, ticket, request.clone(), role, tenant.priority, config);
        *(if role == Role::Prefill { &mut call.journey.prefill } else { &mut call.journey.seat }) =
            Some(Seat { node, handle, arrives, pending });
        self.calendar.wake(node, replica.wake_at());
    }

    /// Sends a command about a seated request.
    #[inline]
    pub(super) fn command(&mut self, seat: Seat, at: Time, command: Command) {
        let node = &mut self.nodes[seat.node as usize];
        node.replica.send(
            at.max(seat.arrives),
            command,
            seat.handle,
            &self.fleets[node.pool as usize].engines().shared.config,
        );
        self.calendar.wake(seat.node, node.replica.wake_at());
    }

    /// Takes a request out of its router's record.
    #[inline]
    pub(super) fn unseat(&mut self, seat: Seat, input: u32) {
        let engines = self.fleets[self.nodes[seat.node as usize].pool as usize].engines();
        let replica = seat.node - engines.first_node;
        engines.router.count(replica, input, seat.pending, -1);
        if engines.statuses[replica as usize].0 == Status::Draining {
            engines.set_status(replica, Status::Draining, self.now);
        }
    }

    /// Tells a seat's router that the prompt is computed.
    #[inline]
    pub(super) fn note_prefilled(&mut self, ticket: AttemptId, role: Role) {
        let journey = &mut self.calls[ticket.slot as usize].journey;
        if let Some(seat) = if role == Role::Prefill { &mut journey.prefill } else { &mut journey.seat } {
            let engines = self.fleets[self.nodes[seat.node as usize].pool as usize].engines();
            engines.router.loads[(seat.node - engines.first_node) as usize].pending -=
                u64::from(std::mem::take(&mut seat.pending));
        }
    }

    /// Cancels whatever an attempt has under way.
    pub(super) fn abandon(&mut self, ticket: AttemptId) {
        self.abandon_hosted(ticket);
        let call = &mut self.calls[ticket.slot as usize];
        let input = call.request.input;
        for seat in [call.journey.prefill.take(), call.journey.seat.take()].into_iter().flatten() {
            self.command(seat, self.now, Command::Cancel);
            self.unseat(seat, input);
        }
    }

    #[inline]
    pub(super) fn wake(&mut self, index: u32) {
        let node = &mut self.nodes[index as usize];
        let shared = &mut self.fleets[node.pool as usize].engines().shared;
        node.replica.wake(self.now, shared, &mut self.outputs);
        self.calendar.wake(index, node.replica.wake_at());
        if self.options.audit {
            node.replica.audit(&shared.config);
        }
        if self.outputs.events.is_empty() {
            return;
        }
        let mut events = std::mem::replace(&mut self.outputs.events, std::mem::take(&mut self.events));
        for &(ticket, ref event) in &events {
            let Some(call) = self.call(ticket) else { continue };
            match event {
                EngineEvent::Admitted { cached } => self.note_admitted(ticket, index, *cached),
                EngineEvent::Prefilled(timing) => self.hand_over(ticket, timing),
                EngineEvent::FirstToken => {
                    self.note_prefilled(ticket, Role::Colocated);
                    self.note_first_token(ticket);
                }
                EngineEvent::Finished(timing) => {
                    let (seat, input) = (call.journey.seat.take(), call.request.input);
                    seat.into_iter().for_each(|seat| self.unseat(seat, input));
                    self.answer(ticket, timing);
                }
                EngineEvent::Dropped(reason) => self.refuse(ticket, *reason),
            }
        }
        events.clear();
        self.events = events;
    }
}
