//! The replica with the least prefill ahead and the least KV in use, as in Dynamo's KV router.

use rand::RngExt;

use crate::cluster::ids::ReplicaId;
use crate::cluster::routing::loads::Loads;
use crate::cluster::routing::policy::Policy;
use crate::random::Generator;

pub(in crate::cluster::routing) struct PrefixAware {
    rng: Generator,
}

impl Policy for PrefixAware {
    const READS_CACHES: bool = true;

    fn new(rng: Generator) -> Self {
        Self { rng }
    }

    fn pick(&mut self, loads: &Loads, uncached: impl Fn(ReplicaId) -> u32) -> ReplicaId {
        let cost = |&replica: &ReplicaId| {
            let load = &loads[replica];
            load.pending_tokens + u64::from(uncached(replica)) + load.prompt_tokens
        };
        // Ties go to a random replica, so the scan starts at one.
        let accepting = loads.accepting();
        let (before, from) = accepting.split_at(self.rng.random_range(0..accepting.len()));
        from.iter().chain(before).copied().min_by_key(cost).expect("a policy picks among two replicas or more")
    }
}
