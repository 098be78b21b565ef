//! Of two different replicas drawn at random, the one with fewer requests in flight.

use rand::RngExt;

use crate::cluster::ids::ReplicaId;
use crate::cluster::routing::loads::Loads;
use crate::cluster::routing::policy::Policy;
use crate::random::Generator;

pub(in crate::cluster::routing) struct PowerOfTwo {
    rng: Generator,
}

impl Policy for PowerOfTwo {
    fn new(rng: Generator) -> Self {
        Self { rng }
    }

    fn pick(&mut self, loads: &Loads, _: impl Fn(ReplicaId) -> u32) -> ReplicaId {
        let accepting = loads.accepting();
        let position = self.rng.random_range(0..accepting.len());
        let offset = self.rng.random_range(1..accepting.len());
        let (first, second) = (accepting[position], accepting[(position + offset) % accepting.len()]);
        if loads[second].requests < loads[first].requests { second } else { first }
    }
}
