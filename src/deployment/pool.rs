//! One pool's replica on one layout: its memory divided, its KV pool sized, its limits settled.

use super::demand::Demand;
use super::division;
use super::drafter::Drafter;
use super::kv::{KvLayout, KvUnits};
use crate::cost::{Device, Forward, KvBytes, MemoryBudget, Placement, Precision};
use crate::cost::{activation_bytes, embedding_bytes, layer_bytes};
use crate::error::{Infeasible, MemoryShortfall};
use crate::profile::{BatchLimits, Calibration};
use crate::scenario::{Parallel, Role, Served};
use crate::units::{Bandwidth, Bytes};

/// One pool's replica, ready to run.
#[derive(Debug, Clone)]
pub(crate) struct Deployment {
    /// The pool as the scenario gives it.
    pub pool: Served,
    pub(super) target: Forward,
    /// `None` also if the method of speculation runs no model.
    pub(super) drafter: Option<Forward>,
    /// The pool's corrections, or neutral ones.
    pub calibration: Calibration,
    /// On the fullest device, with any drafter's.
    weights: Bytes,
    /// The KV pool of one rank.
    pub kv: KvLayout,
    /// A request's cache in the whole target model, which is what a transfer moves.
    pub kv_bytes: KvBytes,
    /// Requests running at once, per replica.
    pub max_batch_size: u32,
    /// Tokens in one step, per rank.
    pub max_batch_tokens: u32,
    /// The most tokens in one request, input and output together.
    pub max_context: u32,
}

impl Deployment {
    /// Fits the pool's model to one layout.
    pub(crate) fn with_layout(pool: &Served, parallel: Parallel, demand: &Demand) -> Result<Self, Infeasible> {
        let Served { hardware, engine, model, .. } = pool;
        division::check(model, hardware, parallel)?;
        let precision = Precision::settle(&pool.quantization, model, hardware);
        let target = Placement::new((**model).clone(), precision, parallel, hardware);
        let drafter = pool.speculation.as_ref().and_then(|speculation| Drafter::place(speculation, &target, hardware));

        let ranks = parallel.ranks();
        let BatchLimits { max_batch_size, max_batch_tokens: budget } =
            engine.batch_limits(hardware, pool.speculation.is_some());
        let max_batch_tokens = if engine.ranks_share_budget { budget.div_ceil(ranks) } else { budget };
        // A decode pool's steps hold no prompts, whatever its budget allows.
        let largest_step =
            if pool.role == Role::Decode { max_batch_tokens.min(max_batch_size) } else { max_batch_tokens };
        let activations = activation_bytes(&target, largest_step, max_batch_size.div_ceil(ranks));
        let mut weights = layer_bytes(&target) + embedding_bytes(&target);
        let mut kv_per_device = KvBytes::per_device(&target);
        if let Some(drafter) = &drafter {
            weights += drafter.weights;
            kv_per_device = kv_per_device + drafter.kv;
        }
        let memory = MemoryBudget::new(hardware, engine, weights, activations);
        let kv = KvLayout::new(pool, kv_per_device, memory.kv, ranks, demand.shares_prefixes);
        check_memory(pool, &target, memory, kv, kv_per_device)?;

        let calibration = pool.calibration.clone().unwrap_or_default();
        let device = Device::serving(hardware, engine, &calibration, region(pool, parallel));
        Ok(Self {
            pool: pool.clone(),
            kv_bytes: KvBytes::in_all(&target),
            drafter: drafter.map(|drafter| Forward::new(drafter.placement, device.clone())),
            target: Forward::new(target, device),
            calibration,
            weights,
            kv,
            max_batch_size,
            max_batch_tokens,
            max_context: engine.max_context.unwrap_or(model.max_context),
        })
    }

    pub(crate) fn parallel(&self) -> Parallel {
        self.target.placement().parallel()
    }

    pub(crate) fn precision(&self) -> &Precision {
        self.target.placement().precision()
    }

    /// Whether each layer runs on only a part of its device.
    pub(super) fn has_region_per_layer(&self) -> bool {
        region(&self.pool, self.parallel()) < 1.0
    }

    /// The KV pool of one replica.
    pub(crate) fn kv_tokens(&self) -> u64 {
        self.kv.tokens() * u64::from(self.parallel().ranks())
    }

    /// The rate at which a replica moves KV over one link per device. Copies of it each cross their own link.
    pub(crate) fn kv_bandwidth(&self, per_device: Bandwidth) -> Bandwidth {
        let distinct = self.kv_bytes.of(1.0, None) / KvBytes::per_device(self.target.placement()).of(1.0, None);
        Bandwidth(per_device.0 * distinct * f64::from(self.parallel().ranks()))
    }

    /// False if a stated `kv_tokens` needs more than all the memory beside the weights.
    pub(crate) fn has_memory_for_kv(&self) -> bool {
        let bytes = KvBytes::per_device(self.target.placement());
        bytes.per_token() * self.kv.tokens() as f64 <= self.pool.hardware.memory - self.weights
    }

    /// Whether the KV pool has room for a long request of the demand, or for the longest that the engine takes.
    pub(crate) fn holds_longest(&self, demand: &Demand) -> bool {
        self.kv.units((demand.longest as u32).min(self.max_context)) <= self.kv.capacity
    }

    /// How many requests of the demand's mean length one replica can run at once.
    pub(crate) fn room_for(&self, demand: &Demand) -> u32 {
        let output = if self.pool.role == Role::Prefill { 0.0 } else { demand.output_tokens };
        let each = self.kv.units((demand.input_tokens + output) as u32).max(KvUnits(1));
        let fit = self.kv.capacity / each * i64::from(self.parallel().ranks());
        fit.min(self.max_batch_size.into()) as u32
    }
}

/// The share of a device that runs one layer.
fn region(pool: &Served, parallel: Parallel) -> f64 {
    let has_regions = pool.hardware.pipeline.is_some_and(|pipeline| pipeline.regions);
    if has_regions { f64::from(parallel.pp) / f64::from(pool.model.depth()) } else { 1.0 }
}

/// Refuses what the engine would not start with, for want of device or host memory.
fn check_memory(
    pool: &Served,
    target: &Placement,
    memory: MemoryBudget,
    kv: KvLayout,
    kv_per_device: KvBytes,
) -> Result<(), Infeasible> {
    let Served { hardware, engine, model, .. } = pool;
    let (parallel, dtype) = (target.parallel(), target.precision().weights);
    let describe = || format!("{} ({dtype}) on {} x {} ({parallel})", model.name, parallel.devices(), hardware.name);
    // An engine will not start unless one request of its stated limit fits. A logged pool shows that it did.
    let longest = if engine.kv_tokens.is_none() { engine.max_context } else { None };
    if memory.weights > hardware.memory || kv.units(longest.unwrap_or(1)) > kv.capacity {
        let shortfall = MemoryShortfall {
            device: hardware.memory,
            usable: memory.usable,
            weights: memory.weights,
            working: memory.working,
            kv: memory.kv,
            longest_request: longest.map(|tokens| (tokens, kv_per_device.of(tokens.into(), kv.window))),
        };
        return Err(Infeasible::OutOfMemory { deployment: describe(), shortfall });
    }
    let host_memory = hardware.host.memory * f64::from(parallel.devices());
    if let Some(host_cache) = engine.host_cache
        && host_cache > host_memory
    {
        return Err(Infeasible::HostCacheTooLarge { deployment: describe(), host_memory, host_cache });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::{assert_near, scenario};
    use crate::deployment::ResolvedScenario;

    const SMALL: &str = "model: llama-3.1-8b
pools: {main: {hardware: h100-sxm}}
workload: {concurrency: 4, requests: 200, input_tokens: 512, output_tokens: 64}";

    fn deployment(overrides: &[&str]) -> Deployment {
        ResolvedScenario::of(&scenario(SMALL, overrides)).unwrap().deployments()[0].clone().unwrap()
    }

    #[test]
    fn the_kv_pool_leaves_room_for_the_runtime() {
        // vLLM 0.19 logged 41,408 tokens for this set-up (casys-kaist/LLMServingSim); the naive sum gives 54,400.
        assert_near(deployment(&["pools.main.hardware=rtx-4090"]).kv_tokens() as f64, 41_408.0, 0.03);
        assert_eq!(
            deployment(&["pools.main.hardware=rtx-4090", "pools.main.engine.kv_tokens=41408"]).kv_tokens(),
            41_408
        );
        let [one, two] =
            ["pools.main.parallel.tp=1", "pools.main.parallel.tp=2"].map(|tp| deployment(&[tp]).kv_tokens());
        assert!(one < 500_000 && two > 2 * one);
    }

    #[test]
    fn experts_are_padded_to_divide_evenly() {
        let weights = |ep: u32| {
            deployment(&[
                "model=deepseek-r1",
                "pools.main.hardware=gb200",
                &format!("pools.main.parallel={{tp: {ep}, ep: {ep}, dp_attention: true}}"),
            ])
            .weights
            .0
        };
        // 256 experts over 48 devices are 6 each, and over 64 they are 4: two more experts in each of 58 layers.
        assert_near(weights(48) - weights(64), 2.0 * 58.0 * 3.0 * 7168.0 * 2048.0, 1e-9);
    }

    #[test]
    fn copies_of_a_kv_head_add_no_bandwidth() {
        let bandwidth = |tp: u32| deployment(&[&format!("pools.main.parallel.tp={tp}")]).kv_bandwidth(Bandwidth(1.0));
        assert_eq!([4, 8, 16].map(bandwidth), [4.0, 8.0, 8.0].map(Bandwidth));
    }
}
