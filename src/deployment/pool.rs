//! One pool's replica on one layout: its memory divided, its KV pool sized, its limits settled.

use super::demand::Demand;
use super::kv::{KvLayout, KvUnits};
use super::{division, drafter};
use crate::cost::{Device, Forward, KvBytes, MemoryBudget, Placement, Precision};
use crate::error::{Infeasible, MemoryShortfall};
use crate::profile::Calibration;
use crate::scenario::{Parallel, Role, Served};
use crate::units::{Bandwidth, Bytes};

/// One pool's replica, ready to run.
#[derive(Debug, Clone)]
pub struct Deployment {
    /// The pool as the scenario gives it.
    pub pool: Served,
    /// The model on its layout.
    pub target: Forward,
    /// Any drafter that runs on the device.
    pub drafter: Option<Forward>,
    /// The pool's corrections, or neutral ones.
    pub calibration: Calibration,
    /// One device's memory.
    pub memory: MemoryBudget,
    /// The KV pool of one rank.
    pub kv: KvLayout,
    /// Bytes of KV in the whole model.
    pub kv_bytes: KvBytes,
    /// Requests running at once, per replica.
    pub max_batch_size: u32,
    /// Tokens in one step, per rank.
    pub max_batch_tokens: u32,
    /// The longest request.
    pub max_context: u32,
}

impl Deployment {
    /// Fits the pool's model to one layout.
    pub fn with_layout(pool: &Served, parallel: Parallel, demand: &Demand) -> Result<Self, Infeasible> {
        let Served { hardware, engine, model, .. } = pool;
        division::check(model, hardware, parallel)?;
        let precision = Precision::settle(&pool.quantization, model, hardware);
        let target =
            Placement { model: (**model).clone(), precision, parallel, splits_by_head: hardware.splits_by_head };
        let drafter = pool.speculation.as_ref().and_then(|speculation| drafter::place(speculation, &target, hardware));

        let ranks = parallel.ranks();
        let (max_batch_size, budget) = engine.batch_limits(hardware, pool.speculation.is_some());
        let max_batch_tokens = if engine.ranks_share_budget { budget.div_ceil(ranks) } else { budget };
        let weights =
            target.layer_bytes() + target.embedding_bytes() + drafter.as_ref().map_or(0.0, |(_, bytes)| *bytes);
        // A decode pool's steps hold no prompts, whatever its budget allows.
        let largest_step =
            if pool.role == Role::Decode { max_batch_tokens.min(max_batch_size) } else { max_batch_tokens };
        let activations = target.activation_bytes(largest_step, max_batch_size.div_ceil(ranks));
        let memory = MemoryBudget::new(hardware, engine, weights, activations);
        let what = format!(
            "{} ({}) on {} x {} ({parallel})",
            model.name,
            target.precision.weights,
            parallel.devices(),
            hardware.name
        );
        let drafter = drafter.map(|(placement, _)| placement);
        let per_device = drafter.iter().fold(target.kv_bytes_per_device(), |sum, draft| {
            let bytes = drafter::kv_bytes(draft, &target);
            sum + KvBytes { full: bytes.full + bytes.windowed, windowed: 0.0, ..bytes }
        });
        let kv = KvLayout::new(pool, per_device, memory.kv, ranks, demand.shares_prefixes);
        let max_context = engine.max_context.unwrap_or(model.max_context);
        // An engine will not start unless one request of its stated limit fits. A logged pool shows that it did.
        let longest = engine.max_context.filter(|_| engine.kv_tokens.is_none());
        if memory.weights > hardware.memory || kv.units(longest.unwrap_or(1)) > kv.capacity {
            let shortfall = MemoryShortfall {
                device: hardware.memory,
                usable: memory.usable,
                weights: memory.weights,
                working: memory.working,
                kv: memory.kv,
                longest_request: longest.map(|tokens| (tokens, Bytes(per_device.of(tokens.into(), kv.window)))),
            };
            return Err(Infeasible::OutOfMemory { deployment: what, shortfall });
        }

        let host = Bytes(hardware.host.memory.0 * f64::from(parallel.devices()));
        if let Some(cache) = engine.host_cache.filter(|cache| *cache > host) {
            return Err(Infeasible::HostCacheTooLarge { deployment: what, host_memory: host, host_cache: cache });
        }

        let calibration = pool.calibration.clone().unwrap_or_default();
        let regions = hardware.pipeline.is_some_and(|pipeline| pipeline.regions);
        let region = if regions { f64::from(parallel.pp) / f64::from(model.depth()) } else { 1.0 };
        let device = Device::serving(hardware, engine, &calibration, region);
        Ok(Self {
            pool: pool.clone(),
            kv_bytes: target.kv_bytes_in_all(),
            drafter: drafter.map(|placement| Forward::new(placement, device.clone())),
            target: Forward::new(target, device),
            calibration,
            memory,
            kv,
            max_batch_size,
            max_batch_tokens,
            max_context,
        })
    }

    /// The layout.
    pub fn parallel(&self) -> Parallel {
        self.target.placement.parallel
    }

    /// The storage types.
    pub fn precision(&self) -> &Precision {
        &self.target.placement.precision
    }

    /// The KV pool of one replica.
    pub fn kv_tokens(&self) -> u64 {
        self.kv.tokens() * u64::from(self.parallel().ranks())
    }

    /// The rate at which a replica moves KV over one link per device. Copies of it each cross their own link.
    pub fn kv_bandwidth(&self, per_device: Bandwidth) -> Bandwidth {
        let distinct = self.kv_bytes.of(1.0, None) / self.target.placement.kv_bytes_per_device().of(1.0, None);
        Bandwidth(per_device.0 * distinct * f64::from(self.parallel().ranks()))
    }

    /// False if a stated `kv_tokens` needs more than all the memory beside the weights.
    pub fn has_memory_for_kv(&self) -> bool {
        let bytes = self.target.placement.kv_bytes_per_device();
        (bytes.full + bytes.windowed) * self.kv.tokens() as f64 <= self.pool.hardware.memory.0 - self.memory.weights.0
    }

    /// Whether the KV pool has room for a long request of the demand, or for the longest that the engine takes.
    pub fn holds_longest(&self, demand: &Demand) -> bool {
        self.kv.units((demand.longest as u32).min(self.max_context)) <= self.kv.capacity
    }

    /// How many requests of the demand's mean length one replica can run at once.
    pub fn room_for(&self, demand: &Demand) -> u32 {
        let output = if self.pool.role == Role::Prefill { 0.0 } else { demand.output_tokens };
        let each = self.kv.units((demand.input_tokens + output) as u32).max(KvUnits(1));
        let fit = self.kv.capacity / each * i64::from(self.parallel().ranks());
        fit.min(self.max_batch_size.into()) as u32
    }
}
