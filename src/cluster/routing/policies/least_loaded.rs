//! The first of the replicas with the fewest requests in flight. A heap keeps a pick from scanning them all.

use std::cmp::Reverse;

use priority_queue::PriorityQueue;
use rustc_hash::FxBuildHasher;

use crate::cluster::ids::ReplicaId;
use crate::cluster::routing::loads::Loads;
use crate::cluster::routing::policy::Policy;
use crate::random::Generator;

pub(in crate::cluster::routing) struct LeastLoaded {
    /// Only the replicas that take requests.
    by_requests: PriorityQueue<ReplicaId, Reverse<(u32, ReplicaId)>, FxBuildHasher>,
}

impl Policy for LeastLoaded {
    fn new(_: Generator) -> Self {
        Self { by_requests: PriorityQueue::default() }
    }

    #[inline]
    fn pick(&mut self, _: &Loads, _: impl Fn(ReplicaId) -> u32) -> ReplicaId {
        let (&replica, _) = self.by_requests.peek().expect("a policy picks among two replicas or more");
        replica
    }

    fn accepting_changed(&mut self, replica: ReplicaId, loads: &Loads) {
        if loads.accepts(replica) {
            self.by_requests.push(replica, Reverse((loads[replica].requests, replica)));
        } else {
            self.by_requests.remove(&replica);
        }
    }

    #[inline]
    fn requests_changed(&mut self, replica: ReplicaId, requests: u32) {
        self.by_requests.change_priority(&replica, Reverse((requests, replica)));
    }
}
