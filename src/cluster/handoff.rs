//! Disaggregation: a request's way from a prefill replica, over the links, to a decode replica.
//!
//! Its KV holds memory on the prefill side until the transfer ends, and on the decode side from before it starts.

use super::{Simulation, Timer};
use crate::replica::{AttemptId, Command, Timing};
use crate::scenario::Role;
use crate::units::Time;

impl Simulation<'_, '_> {
    pub(super) fn start_handoff(&mut self, ticket: AttemptId, prefill: u32) {
        let decode = self.least_loaded(&self.fleets[prefill as usize].partners);
        let (call, transfer) = (&mut self.calls[ticket.slot as usize], self.resolved.scenario().kv_transfer);
        call.journey.pool = decode;
        if call.request.input < transfer.min_input_tokens {
            self.seat(ticket, decode, Role::Colocated, true);
        } else if transfer.layerwise || super::deployment(self.resolved, decode).pool.engine.handoff.reserve_first {
            self.seat(ticket, decode, Role::Decode, true);
        } else {
            self.seat(ticket, prefill, Role::Prefill, true);
        }
    }

    /// A prefill replica has started on the prompt, or a decode replica has set memory aside.
    pub(super) fn note_admitted(&mut self, ticket: AttemptId, node: u32, cached: u32) {
        let call = &mut self.calls[ticket.slot as usize];
        let (sender, journey) = (super::deployment(self.resolved, call.journey.entry), &mut call.journey);
        if journey.prefill.is_some_and(|seat| seat.node == node) {
            if self.resolved.scenario().kv_transfer.layerwise {
                // All but the last layer can leave while the prompt is computed.
                let early = journey.unsent * (1.0 - 1.0 / f64::from(sender.pool.model.depth()));
                self.send_kv(ticket, early);
            }
            return;
        }
        journey.unsent = sender.kv_bytes.of((call.request.input - cached).into(), sender.kv.window).0;
        if journey.prefilled {
            journey.movable = self.now;
            self.send_rest(ticket);
        } else {
            let prefill = journey.entry;
            self.seat(ticket, prefill, Role::Prefill, false);
        }
    }

    /// The prompt is computed.
    pub(super) fn hand_over(&mut self, ticket: AttemptId, timing: &Timing) {
        self.note_prefilled(ticket, Role::Prefill);
        let journey = &mut self.calls[ticket.slot as usize].journey;
        (journey.prefilled, journey.movable, journey.lag) = (true, self.now, timing.lag);
        (journey.queued, journey.prefilling) = (timing.admitted - timing.arrived, timing.first_token - timing.admitted);
        if journey.seat.is_none() {
            let decode = journey.pool;
            self.seat(ticket, decode, Role::Decode, false);
        } else if journey.flows == 0 {
            self.send_rest(ticket);
        }
    }

    fn send_rest(&mut self, ticket: AttemptId) {
        self.send_kv(ticket, self.calls[ticket.slot as usize].journey.unsent);
    }

    /// Starts a transfer on the sender's link and on the receiver's. It ends when both have carried it.
    fn send_kv(&mut self, ticket: AttemptId, bytes: f64) {
        let journey = &mut self.calls[ticket.slot as usize].journey;
        journey.unsent -= bytes;
        for seat in [journey.prefill, journey.seat].into_iter().flatten() {
            journey.flows += 1;
            let node = &mut self.nodes[seat.node as usize];
            self.fleets[node.pool as usize].engines().usage.link_bytes += bytes;
            node.link.start(self.now, bytes, ticket);
            let end = node.link.next_end().unwrap_or(Time::NEVER);
            self.calendar.schedule(end, Timer::Link(seat.node, node.link.version));
        }
    }

    pub(super) fn link_due(&mut self, node: u32, version: u32) {
        let link = &mut self.nodes[node as usize].link;
        let Some(ticket) = (link.version == version).then(|| link.finish(self.now)).flatten() else { return };
        if let Some(end) = link.next_end() {
            self.calendar.schedule(end, Timer::Link(node, link.version));
        }
        let now = self.now;
        let Some(call) = self.call(ticket) else { return };
        let (journey, input) = (&mut call.journey, call.request.input);
        journey.flows -= 1;
        if journey.flows > 0 || !journey.prefilled {
            return;
        }
        if journey.unsent > 0.0 {
            return self.send_rest(ticket);
        }
        let (Some(sender), Some(receiver), pool, lag) =
            (journey.prefill.take(), journey.seat, journey.pool, journey.lag)
        else {
            return;
        };
        let arrived = now + lag + self.resolved.link_latency(super::deployment(self.resolved, pool));
        let resumed = arrived + self.fleets[pool as usize].engines().handoff;
        self.calls[ticket.slot as usize].journey.resumed = resumed;
        self.command(sender, arrived, Command::Cancel);
        self.unseat(sender, input);
        self.command(receiver, resumed, Command::Resume);
    }
}
