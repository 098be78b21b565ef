//! Replicas that come and go: failures and autoscaling.

use super::fleet::Status;
use super::{Simulation, Timer};
use crate::metrics::Refusal;
use crate::replica::AttemptId;
use crate::units::Time;

const STARTUP: Time = Time(120 * Time::SECOND.0);
const INTERVAL: Time = Time(30 * Time::SECOND.0);
const SCALE_DOWN_DELAY: Time = Time(300 * Time::SECOND.0);

impl Simulation<'_, '_> {
    pub(super) fn schedule_operations(&mut self) {
        for (index, pool) in
            (0..).zip(self.resolved.scenario().pools.values()).filter_map(|(index, pool)| Some((index, pool.served()?)))
        {
            for (number, failure) in (0..).zip(&pool.failures) {
                self.calendar.schedule(failure.at, Timer::Fail(index, number));
            }
            if let Some(autoscale) = pool.autoscale {
                self.calendar.schedule(autoscale.interval.unwrap_or(INTERVAL), Timer::Scale(index));
            }
        }
    }

    /// The first replicas that are up fail. Their requests fail with them, and their caches are lost.
    pub(super) fn fail_replicas(&mut self, pool: usize, number: usize) {
        let failure = super::deployment(self.resolved, pool as u32).pool.failures[number];
        let engines = self.fleets[pool].engines();
        let victims: Vec<u32> = engines
            .router
            .accepting
            .iter()
            .take(failure.replicas as usize)
            .map(|replica| engines.first_node + replica)
            .collect();
        for &node in &victims {
            let replica = node - engines.first_node;
            engines.set_status(replica, Status::Failed, self.now);
            if let Some(duration) = failure.duration {
                self.calendar.schedule(self.now + duration, Timer::Ready(node, engines.statuses[replica as usize].1));
            }
        }
        let is_lost =
            |seat: Option<super::call::Seat>| seat.is_some_and(|seat| victims.binary_search(&seat.node).is_ok());
        let lost = self.calls.iter().filter(|(_, call)| is_lost(call.journey.seat) || is_lost(call.journey.prefill));
        for ticket in
            lost.map(|(slot, call)| AttemptId { slot: slot as u32, attempt: call.attempt }).collect::<Vec<_>>()
        {
            self.refuse(ticket, Refusal::ReplicaFailed);
        }
        victims.into_iter().for_each(|node| self.wipe(node));
    }

    fn wipe(&mut self, index: u32) {
        let node = &mut self.nodes[index as usize];
        let shared = &mut self.fleets[node.pool as usize].engines().shared;
        node.replica.settle(self.now, shared, &mut self.outputs);
        node.replica.restart(&shared.config);
        self.calendar.wake(index, Time::NEVER);
    }

    pub(super) fn bring_up(&mut self, node: u32, epoch: u32) {
        let engines = self.fleets[self.nodes[node as usize].pool as usize].engines();
        let replica = node - engines.first_node;
        if engines.statuses[replica as usize].1 == epoch {
            engines.set_status(replica, Status::Up, self.now);
            self.wipe(node);
        }
    }

    /// Scales up at once, and down to the most that was wanted during the delay.
    pub(super) fn autoscale(&mut self, pool: usize) {
        let (now, engines) = (self.now, self.fleets[pool].engines());
        let Some(policy) = engines.shared.config.deployment.pool.autoscale else { return };
        self.calendar.schedule(now + policy.interval.unwrap_or(INTERVAL), Timer::Scale(pool as u32));
        let wanted = ((f64::from(engines.router.in_flight) / policy.target_in_flight).ceil() as u32)
            .clamp(policy.min_replicas, policy.max_replicas);
        let with = |status: Status| {
            (0..).zip(&engines.statuses).filter(move |(_, (other, _))| *other == status).map(|(replica, _)| replica)
        };
        let active: Vec<u32> = with(Status::Up).chain(with(Status::Starting)).collect();
        let spare: Vec<u32> = with(Status::Draining).chain(with(Status::Off)).collect();
        if wanted as usize >= active.len() {
            engines.surplus = None;
            for &replica in spare.iter().take(wanted as usize - active.len()) {
                let warm = engines.statuses[replica as usize].0 == Status::Draining;
                engines.set_status(replica, if warm { Status::Up } else { Status::Starting }, now);
                if !warm {
                    let ready = Timer::Ready(engines.first_node + replica, engines.statuses[replica as usize].1);
                    self.calendar.schedule(now + policy.startup.unwrap_or(STARTUP), ready);
                }
            }
            return;
        }
        let (since, most) = engines.surplus.map_or((now, wanted), |(since, most)| (since, most.max(wanted)));
        engines.surplus = Some((since, most));
        if now - since >= policy.scale_down_delay.unwrap_or(SCALE_DOWN_DELAY) {
            engines.surplus = None;
            active.iter().skip(most as usize).for_each(|&replica| engines.set_status(replica, Status::Draining, now));
        }
    }
}
