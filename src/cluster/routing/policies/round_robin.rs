//! Each replica in turn.

use crate::cluster::ids::ReplicaId;
use crate::cluster::routing::loads::Loads;
use crate::cluster::routing::policy::Policy;
use crate::random::Generator;

pub(in crate::cluster::routing) struct RoundRobin {
    /// A position among the replicas that take requests.
    next: usize,
}

impl Policy for RoundRobin {
    fn new(_: Generator) -> Self {
        Self { next: 0 }
    }

    #[inline]
    fn pick(&mut self, loads: &Loads, _: impl Fn(ReplicaId) -> u32) -> ReplicaId {
        let turn = if self.next < loads.accepting().len() { self.next } else { 0 };
        self.next = turn + 1;
        loads.accepting()[turn]
    }
}
