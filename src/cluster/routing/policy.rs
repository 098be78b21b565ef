//! What a routing policy has to provide.

use super::loads::Loads;
use crate::cluster::ids::ReplicaId;
use crate::random::Generator;

pub(super) trait Policy {
    /// Whether `uncached` asks the replicas' prefix caches. If not, it gives the whole prompt.
    const READS_CACHES: bool = false;

    /// `rng` is the pool's own stream, so that draws from it change nothing else in the run.
    fn new(rng: Generator) -> Self;

    /// One of `loads.accepting()`, of which there are at least two. `uncached` gives the prompt tokens that a replica
    /// would have to compute.
    fn pick(&mut self, loads: &Loads, uncached: impl Fn(ReplicaId) -> u32) -> ReplicaId;

    /// For a policy that keeps an index: a replica may have begun or ceased to take requests.
    fn accepting_changed(&mut self, _replica: ReplicaId, _loads: &Loads) {}

    /// For a policy that keeps an index: a replica now has this many requests in flight.
    fn requests_changed(&mut self, _replica: ReplicaId, _requests: u32) {}
}
