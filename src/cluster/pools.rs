//! All pools of a run: sets of replicas on simulated hardware, and hosted APIs.

mod front_end;
mod hosted;
mod replica_set;
mod slots;

use self::hosted::HostedApi;
pub(super) use self::hosted::HostedCall;
pub(super) use self::replica_set::{Assignment, Origin, ReplicaSet, Submission};
use super::event_queue::EventQueue;
use super::ids::{HostedApiId, PoolId, ReplicaId, ReplicaSetId};
use super::options::Options;
use super::routing::SessionAffinity;
use crate::deployment::{Deployment, ResolvedScenario};
use crate::metrics::{Histogram, PoolRecord, Refusal, Sample, Span};
use crate::replica::{AttemptId, EngineEvent, EngineOutputs, Timing};
use crate::scenario::{self, Role};
use crate::units::{Bytes, Time};
use crate::workload::Request;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pool {
    Replicas(ReplicaSetId),
    Hosted(HostedApiId),
}

pub(super) struct Pools<'a> {
    /// In the scenario's order.
    pools: Vec<Pool>,
    sets: Vec<ReplicaSet<'a>>,
    apis: Vec<HostedApi<'a>>,
    /// For each set, the decode sets that it hands requests to. Only a prefill set has any.
    decode_partners: Vec<Vec<ReplicaSetId>>,
    set_of_replica: Vec<ReplicaSetId>,
    affinity: SessionAffinity,
    outputs: EngineOutputs,
    /// How many of the outputs' events have been handed out.
    reported: usize,
    measured_gaps: Histogram,
}

impl<'a> Pools<'a> {
    pub(super) fn new(resolved: &'a ResolvedScenario, options: Options) -> Self {
        let (mut pools, mut sets, mut apis, mut set_of_replica) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (index, (settings, deployment)) in
            resolved.scenario().pools.values().zip(resolved.deployments()).enumerate()
        {
            let pool = PoolId::new(index);
            if let Some(deployment) = deployment {
                let (id, first) = (ReplicaSetId::new(sets.len()), ReplicaId::new(set_of_replica.len()));
                sets.push(ReplicaSet::new(id, pool, first, deployment, resolved, options));
                set_of_replica.extend(std::iter::repeat_n(id, deployment.pool.most_replicas() as usize));
                pools.push(Pool::Replicas(id));
            } else if let scenario::Pool::Hosted { hosted } = settings {
                pools.push(Pool::Hosted(HostedApiId::new(apis.len())));
                apis.push(HostedApi::new(pool, hosted));
            }
        }
        let partners_of = |set: &ReplicaSet<'_>| {
            let is_prefill = set.deployment().pool.role == Role::Prefill;
            let partners = resolved.scenario().partners(set.pool().index()).map(|index| pools[index]);
            partners
                .filter_map(|partner| match partner {
                    Pool::Replicas(decode) if is_prefill => Some(decode),
                    _ => None,
                })
                .collect()
        };
        Self {
            decode_partners: sets.iter().map(partners_of).collect(),
            pools,
            sets,
            apis,
            set_of_replica,
            affinity: SessionAffinity::default(),
            outputs: EngineOutputs { events: Vec::new(), gaps: None },
            reported: 0,
            measured_gaps: Histogram::default(),
        }
    }

    #[inline]
    pub(super) fn get(&self, pool: PoolId) -> Pool {
        self.pools[pool.index()]
    }

    #[inline]
    pub(super) fn set(&mut self, set: ReplicaSetId) -> &mut ReplicaSet<'a> {
        &mut self.sets[set.index()]
    }

    pub(super) fn api(&mut self, api: HostedApiId) -> &mut HostedApi<'a> {
        &mut self.apis[api.index()]
    }

    /// Of the replica sets, in the order of their ids.
    pub(super) fn deployments(&self) -> impl Iterator<Item = &'a Deployment> {
        self.sets.iter().map(ReplicaSet::deployment)
    }

    /// Of all pools, whether they are on or not.
    pub(super) fn replica_count(&self) -> usize {
        self.set_of_replica.len()
    }

    /// Requests in flight per replica that is up. A hosted pool counts as one replica, and a prefill pool is at least
    /// as loaded as the decode pool that it would hand to.
    pub(super) fn load(&self, pool: PoolId) -> f64 {
        match self.get(pool) {
            Pool::Hosted(api) => self.apis[api.index()].in_flight().into(),
            Pool::Replicas(set) => {
                let behind = self.decode_partner(set).map_or(0.0, |decode| self.sets[decode.index()].load());
                self.sets[set.index()].load().max(behind)
            }
        }
    }

    /// For a prefill set, the first of its least loaded decode sets.
    #[inline]
    pub(super) fn decode_partner(&self, set: ReplicaSetId) -> Option<ReplicaSetId> {
        let load = |decode: &ReplicaSetId| self.sets[decode.index()].load();
        self.decode_partners[set.index()].iter().copied().min_by(|a, b| load(a).total_cmp(&load(b)))
    }

    /// Routes a request to one of a set's replicas.
    #[inline]
    pub(super) fn assign(
        &mut self,
        set: ReplicaSetId,
        submission: Submission<'_>,
        events: &mut EventQueue,
    ) -> Result<Assignment, Refusal> {
        self.sets[set.index()].assign(submission, &mut self.affinity, events)
    }

    /// Ends a hosted call that has run its course.
    pub(super) fn finish_hosted(
        &mut self,
        api: HostedApiId,
        call: &HostedCall,
        request: &Request,
        measured: Span,
    ) -> Result<Timing, Refusal> {
        self.api(api).end(call, request, call.ends(request), measured);
        let timing = call.timing(request)?;
        if let Some(gaps) = &mut self.outputs.gaps
            && request.output > 1
        {
            gaps.add(timing.longest_gap, u64::from(request.output - 1));
        }
        Ok(timing)
    }

    /// What the replica has to report then comes from [`Pools::next_report`].
    #[inline]
    pub(super) fn wake(&mut self, replica: ReplicaId, events: &mut EventQueue) {
        self.sets[self.set_of_replica[replica.index()].index()].wake(replica, &mut self.outputs, events);
    }

    /// In the order in which the replicas made them.
    #[inline]
    pub(super) fn next_report(&mut self) -> Option<(AttemptId, EngineEvent)> {
        let report = self.outputs.events.get(self.reported).copied();
        if report.is_some() {
            self.reported += 1;
        } else {
            self.outputs.events.clear();
            self.reported = 0;
        }
        report
    }

    /// A replica has started or recovered, unless its status has changed since `version`.
    pub(super) fn bring_up(&mut self, replica: ReplicaId, version: u32, events: &mut EventQueue) {
        self.sets[self.set_of_replica[replica.index()].index()].bring_up(replica, version, &mut self.outputs, events);
    }

    /// A replica loses its requests and its cache.
    pub(super) fn restart(&mut self, replica: ReplicaId, events: &mut EventQueue) {
        self.sets[self.set_of_replica[replica.index()].index()].restart(replica, &mut self.outputs, events);
    }

    /// Requests in all replicas' queues.
    pub(super) fn waiting(&self) -> u32 {
        self.sets.iter().map(ReplicaSet::waiting).sum()
    }

    /// Whether no replica holds a request.
    pub(super) fn is_empty(&self) -> bool {
        self.sets.iter().all(ReplicaSet::is_empty)
    }

    /// One for each pool, in order.
    pub(super) fn samples(&self, now: Time) -> impl Iterator<Item = Sample> {
        self.pools.iter().map(move |pool| match pool {
            Pool::Replicas(set) => self.sets[set.index()].sample(now),
            Pool::Hosted(api) => {
                Sample { time_s: now.secs(), running: self.apis[api.index()].in_flight(), ..Sample::default() }
            }
        })
    }

    pub(super) fn start_measuring(&mut self, now: Time) {
        for set in &mut self.sets {
            set.close_period(now, now, &mut self.outputs);
        }
        self.outputs.gaps = Some(Histogram::default());
    }

    /// Steps count if they ended before `now`, and replicas are paid for up to `billed_until`.
    pub(super) fn stop_measuring(&mut self, now: Time, billed_until: Time) {
        for set in &mut self.sets {
            set.close_period(now, billed_until, &mut self.outputs);
        }
        self.measured_gaps = self.outputs.gaps.take().unwrap_or_default();
    }

    /// One for each pool, in order.
    pub(super) fn records(&self, link_bytes: impl Fn(ReplicaSetId) -> Bytes) -> Vec<PoolRecord> {
        let record = |&pool: &Pool| match pool {
            Pool::Replicas(set) => PoolRecord::Replicas(Box::new(self.sets[set.index()].record(link_bytes(set)))),
            Pool::Hosted(api) => PoolRecord::Hosted(self.apis[api.index()].record()),
        };
        self.pools.iter().map(record).collect()
    }

    /// Between the tokens of all pools, in the measured part of the run.
    pub(super) fn into_gaps(self) -> Histogram {
        self.measured_gaps
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::fixtures::{queue_at, request, resolved};

    #[test]
    fn a_prefill_pool_is_as_loaded_as_its_least_loaded_decode_pool() {
        let resolved = resolved(&[
            "pools.main.role=prefill",
            "pools.small={hardware: h100-sxm, role: decode}",
            "pools.large={hardware: h100-sxm, role: decode, replicas: 4}",
        ]);
        let (mut pools, request) = (Pools::new(&resolved, Options::default()), request(1, 1));
        let [prefill, small, large] = [0, 1, 2].map(ReplicaSetId::new);
        assert_eq!((pools.decode_partner(prefill), pools.decode_partner(small)), (Some(small), None));

        let attempt = AttemptId::default();
        let submission = Submission {
            attempt,
            request: &request,
            role: Role::Decode,
            origin: Origin::Partner,
            priority: 0,
            session: None,
        };
        for set in [small, large, large] {
            pools.assign(set, submission, &mut queue_at(0.0)).unwrap();
        }
        assert_eq!(pools.decode_partner(prefill), Some(large));
        assert_eq!([0, 1, 2].map(|pool| pools.load(PoolId::new(pool))), [0.5, 1.0, 0.5]);
    }
}
