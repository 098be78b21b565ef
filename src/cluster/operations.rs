//! What makes replicas come and go: the scenario's failures, and each pool's autoscaler.

use super::autoscaler::{Autoscaler, Scaling};
use super::event_queue::{EventQueue, Timer};
use super::ids::{ReplicaId, ReplicaSetId};
use super::pools::Pools;
use crate::scenario::Failure;

/// Both have one entry for each replica set.
pub(super) struct Operations<'a> {
    failures: Vec<&'a [Failure]>,
    autoscalers: Vec<Option<Autoscaler>>,
}

impl<'a> Operations<'a> {
    pub(super) fn new(pools: &Pools<'a>) -> Self {
        Self {
            failures: pools.deployments().map(|deployment| deployment.pool.failures.as_slice()).collect(),
            autoscalers: pools.deployments().map(|deployment| deployment.pool.autoscale.map(Autoscaler::new)).collect(),
        }
    }

    /// Sets the timers of all failures, and of each autoscaler's first decision.
    pub(super) fn start(&self, events: &mut EventQueue) {
        for (index, (failures, autoscaler)) in self.failures.iter().zip(&self.autoscalers).enumerate() {
            let set = ReplicaSetId::new(index);
            for (number, failure) in (0..).zip(*failures) {
                events.schedule(failure.at, Timer::Failure { set, number });
            }
            if let Some(autoscaler) = autoscaler {
                events.schedule_in(autoscaler.interval(), Timer::Autoscale(set));
            }
        }
    }

    /// Answers [`Timer::Failure`] with the replicas that fail, in order. They still hold their requests.
    pub(super) fn fail(
        &self,
        set: ReplicaSetId,
        number: u32,
        pools: &mut Pools<'_>,
        events: &mut EventQueue,
    ) -> Vec<ReplicaId> {
        pools.set(set).fail(&self.failures[set.index()][number as usize], events)
    }

    /// Answers [`Timer::Autoscale`].
    pub(super) fn autoscale(&mut self, id: ReplicaSetId, pools: &mut Pools<'_>, events: &mut EventQueue) {
        let Some(autoscaler) = &mut self.autoscalers[id.index()] else { return };
        events.schedule_in(autoscaler.interval(), Timer::Autoscale(id));
        let set = pools.set(id);
        match autoscaler.decide(events.now(), set.in_flight(), set.active().len() as u32) {
            Scaling::Hold => {}
            Scaling::Add { replicas, startup } => set.add_replicas(replicas, startup, events),
            Scaling::KeepOnly { replicas } => set.keep_replicas(replicas, events.now()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::fixtures::{queue_at, resolved, timers};
    use crate::cluster::options::Options;
    use crate::units::Time;

    #[test]
    fn the_autoscaler_replaces_a_failed_replica_at_its_next_decision() {
        let resolved = resolved(&[
            "pools.main.failures=[{at: 7 s}]",
            "pools.main.autoscale={target_in_flight: 1, max_replicas: 2, interval: 10 s, startup: 3 s}",
        ]);
        let (mut pools, mut events) = (Pools::new(&resolved, Options::default()), queue_at(0.0));
        let (mut operations, set) = (Operations::new(&pools), ReplicaSetId::new(0));
        let at = |seconds: f64, timer: Timer| (Time::from_secs(seconds), timer);
        operations.start(&mut events);
        assert_eq!(timers(&mut events), [at(7.0, Timer::Failure { set, number: 0 }), at(10.0, Timer::Autoscale(set))]);

        assert_eq!(operations.fail(set, 0, &mut pools, &mut events), [ReplicaId::new(0)]);
        operations.autoscale(set, &mut pools, &mut events);
        let ready = Timer::Ready { replica: ReplicaId::new(1), version: 1 };
        assert_eq!(timers(&mut events), [at(13.0, ready), at(20.0, Timer::Autoscale(set))]);
    }
}
