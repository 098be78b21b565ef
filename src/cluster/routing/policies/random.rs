//! Any replica, each with the same chance.

use rand::RngExt;

use crate::cluster::ids::ReplicaId;
use crate::cluster::routing::loads::Loads;
use crate::cluster::routing::policy::Policy;
use crate::random::Generator;

pub(in crate::cluster::routing) struct Random {
    rng: Generator,
}

impl Policy for Random {
    fn new(rng: Generator) -> Self {
        Self { rng }
    }

    fn pick(&mut self, loads: &Loads, _: impl Fn(ReplicaId) -> u32) -> ReplicaId {
        let accepting = loads.accepting();
        accepting[self.rng.random_range(0..accepting.len())]
    }
}
