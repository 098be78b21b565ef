//! How one device's memory is divided, and the KV pool that is left.

use crate::profile::{Engine, Hardware};
use crate::units::Bytes;

/// One device's memory, by use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct MemoryBudget {
    /// What the engine may use.
    pub usable: Bytes,
    /// The target's weights and any drafter's.
    pub weights: Bytes,
    /// The runtime and the activations of the largest step.
    pub working: Bytes,
    /// The KV pool; negative if the rest does not fit.
    pub kv: Bytes,
}

impl MemoryBudget {
    pub(crate) fn new(hardware: &Hardware, engine: &Engine, weights: Bytes, activations: Bytes) -> Self {
        let usable = hardware.memory * engine.memory_utilization.0;
        let working =
            if engine.runtime_memory > Bytes::ZERO { engine.runtime_memory + activations } else { Bytes::ZERO };
        Self { usable, weights, working, kv: (usable - weights - working) * engine.kv_share.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::{assert_close, pool};

    /// On a device of 100 GB, of which the engine uses 90, with 3 GB of activations.
    fn kv_gigabytes(weights: f64, overrides: &[&str]) -> f64 {
        let pool = pool(overrides);
        MemoryBudget::new(&pool.hardware, &pool.engine, Bytes(weights * 1e9), Bytes(3e9)).kv.0 / 1e9
    }

    #[test]
    fn kv_takes_its_share_of_what_is_left() {
        let runtime = "pools.main.engine.runtime_memory=2 GB";
        assert_close(kv_gigabytes(25.0, &[runtime, "pools.main.engine.kv_share=50%"]), (90.0 - 25.0 - 2.0 - 3.0) / 2.0);
        assert_close(kv_gigabytes(95.0, &[runtime]), -10.0);
    }

    #[test]
    fn an_engine_without_runtime_memory_has_none_for_activations_either() {
        assert_close(kv_gigabytes(25.0, &["pools.main.engine.runtime_memory=0"]), 65.0);
    }
}
