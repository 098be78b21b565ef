//! A serving engine, as settings of the one scheduler.

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::Hardware;
use crate::error::{Result, within};
use crate::units::{Bytes, Share, Time};

/// How prompts and decoding requests share steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Batching {
    /// Decodes go first, and prompts fill the rest of the token budget.
    Mixed,
    /// A step is all prefill or all decode, and prefill wins.
    PrefillFirst,
    /// A new batch starts only when the last one has ended.
    Static,
}

/// What admission sets aside for a request's output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reserve {
    /// Nothing: when blocks run out, the newest request is preempted.
    None,
    /// All of it, so nothing is ever preempted.
    Full,
    /// Up to 4,096 tokens, at a ratio that falls while no request has to be retracted.
    Decaying,
}

/// How a decode worker takes over a prefilled request.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = inherit_missing_keys)]
pub struct Handoff {
    /// Decode memory is allocated before prefill may start.
    pub reserve_first: bool,
    /// The decode worker runs a step for the first token, where others pass the prefill worker's on.
    pub recompute_first_token: bool,
    /// The decode worker keeps a prefix cache, and fetches only what it lacks.
    pub decode_prefix_cache: bool,
}

/// Time that the engine's software takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Overheads {
    /// Per step, while the device waits.
    pub step: Time,
    /// Per sampled position in a step: sampling and bookkeeping.
    pub sequence: Time,
    /// Planning a step. With `overlap` it runs beside the device.
    pub host: Time,
    /// Launching one layer's kernels in a step with prefill, which runs outside CUDA graphs.
    pub launch: Time,
    /// Launching one layer of routed experts in such a step, on top of `launch`.
    pub moe_launch: Time,
    /// Launching one layer of latent or recurrent attention in such a step, on top of `launch`.
    pub attention_launch: Time,
    /// Per pass of the drafter, whatever the batch.
    pub draft: Time,
    /// Per position that a multi-token-prediction layer drafts, on top of `draft`.
    pub mtp: Time,
    /// Per request, in front of the scheduler: HTTP and the first token's way out.
    pub frontend: Time,
    /// The same, in lone decode steps: the engine's loop passes messages only between steps.
    pub frontend_steps: f64,
    /// More such steps if the engine is `tuned`.
    pub tuned_steps: f64,
    /// Tokenising, per prompt token.
    pub tokenize: Time,
    /// Per request that moves between workers, beside the transfer itself.
    pub handoff: Time,
}

/// The time of this engine's kernels, over that of the architecture's curves.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = inherit_missing_keys)]
pub struct KernelTime {
    pub floors: f64,
    pub dense: f64,
    pub experts: f64,
    pub attention: f64,
}

/// Default limits for devices of some size.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub from_memory: Bytes,
    #[serde(default)]
    pub except_architectures: Vec<String>,
    pub max_batch_size: u32,
    pub max_batch_tokens: u32,
    pub max_batch_size_speculating: Option<u32>,
}

/// An engine's limits on one kind of device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct BatchLimits {
    /// Requests running at once, per replica.
    pub max_batch_size: u32,
    /// Tokens in one step: per rank, unless the ranks share them.
    pub max_batch_tokens: u32,
}

/// The keys of an [`Engine`] that studies and measurements set, each absent unless it is stated.
#[skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of `Engine`")]
pub struct EngineSettings {
    pub tuned: Option<bool>,
    pub max_batch_size: Option<u32>,
    pub max_batch_tokens: Option<u32>,
    pub max_context: Option<u32>,
    pub kv_tokens: Option<u64>,
    pub memory_utilization: Option<Share>,
    pub kv_share: Option<Share>,
}

/// An engine's rules and limits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = inherit_missing_keys, transform = allow_base)]
pub struct Engine {
    /// What reports call it.
    pub name: String,
    /// The release whose rules it follows.
    pub version: String,
    /// Set if it stands for all releases before this one, when a measurement names its version.
    pub until_version: Option<String>,
    /// The file in `engine-profiles/software/` that supplies `overheads` and `kernel_time`.
    pub software: String,
    /// Where the settings come from.
    pub source: String,
    /// Requests running at once, per replica. Default: from `limits`.
    pub max_batch_size: Option<u32>,
    /// Tokens in one step, per data-parallel rank. Default: from `limits`.
    pub max_batch_tokens: Option<u32>,
    /// Defaults by device memory; the last that applies wins.
    pub limits: Vec<Limits>,
    /// The ranks of data-parallel attention share `max_batch_tokens`.
    pub ranks_share_budget: bool,
    /// Default: the model's limit.
    pub max_context: Option<u32>,
    /// How steps are formed.
    pub batching: Batching,
    /// A prompt may be split over steps.
    pub chunked_prefill: bool,
    /// The next step is planned while this one runs.
    pub overlap: bool,
    /// It is tuned for throughput as published benchmark recipes are, and holds new requests back for some steps.
    #[serde(default)]
    pub tuned: bool,
    /// What admission sets aside.
    pub reserve: Reserve,
    /// KV of shared prefixes is reused.
    pub prefix_cache: bool,
    /// Host memory per replica that keeps prefixes after they leave the device.
    pub host_cache: Option<Bytes>,
    /// Tokens in a KV block.
    pub block_size: u32,
    /// The KV pool per replica. Default: computed from the memory that is left.
    pub kv_tokens: Option<u64>,
    /// Share of device memory that the engine uses.
    pub memory_utilization: Share,
    /// Share of what is left after weights and activations that goes to KV.
    pub kv_share: Share,
    /// Memory per device for the runtime and its graphs. Without it, activations take no memory either.
    pub runtime_memory: Bytes,
    /// What a decode pool does with a request from a prefill pool.
    pub handoff: Handoff,
    /// Time outside the kernels, before any calibration.
    pub overheads: Overheads,
    /// Factors on the kernels' times; above 1 is slower.
    pub kernel_time: KernelTime,
    /// The launch command; `{tp}` and the like stand for a deployment's values.
    #[serde(default)]
    pub launch: Vec<String>,
    /// What stands for `{drafter}` there, by method of speculation.
    #[serde(default)]
    pub launch_drafters: indexmap::IndexMap<String, String>,
}

/// In a scenario, an engine's section states only what differs from its base.
fn inherit_missing_keys(schema: &mut Schema) {
    schema.remove("required");
}

fn allow_base(schema: &mut Schema) {
    if let Some(properties) = schema.get_mut("properties") {
        properties["base"] =
            serde_json::json!({"description": "The engine that gives every key that is not stated here."});
    }
}

impl Engine {
    /// The stated limits, or else the engine's defaults for this device.
    pub fn batch_limits(&self, hardware: &Hardware, speculating: bool) -> BatchLimits {
        let applies = |limits: &&Limits| {
            hardware.memory >= limits.from_memory && !limits.except_architectures.contains(&hardware.architecture)
        };
        let limits = self.limits.iter().rfind(applies).unwrap_or(&self.limits[0]);
        let size = limits.max_batch_size_speculating.filter(|_| speculating).unwrap_or(limits.max_batch_size);
        BatchLimits {
            max_batch_size: self.max_batch_size.unwrap_or(size),
            max_batch_tokens: self.max_batch_tokens.unwrap_or(limits.max_batch_tokens),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        within("limits: the number of entries", self.limits.len(), 1..=100)?;
        for limits in &self.limits {
            within("max_batch_size", limits.max_batch_size, 1..=1_000_000)?;
            within("max_batch_size", limits.max_batch_size_speculating.unwrap_or(1), 1..=1_000_000)?;
        }
        within("max_batch_size", self.max_batch_size.unwrap_or(1), 1..=1_000_000)?;
        let mut budgets = self.limits.iter().map(|limits| limits.max_batch_tokens).chain(self.max_batch_tokens);
        budgets.try_for_each(|budget| within("max_batch_tokens", budget, 1..=100_000_000))?;
        within("max_context", self.max_context.unwrap_or(2), 2..=100_000_000)?;
        within("block_size", self.block_size, 1..=4096)?;
        within(
            "kv_tokens",
            self.kv_tokens.unwrap_or(u64::from(self.block_size)),
            self.block_size.into()..=1_000_000_000_000,
        )?;
        within("overheads.frontend_steps", self.overheads.frontend_steps, 0.0..=1e3)?;
        within("overheads.tuned_steps", self.overheads.tuned_steps, 0.0..=1e3)?;
        let KernelTime { floors, dense, experts, attention } = self.kernel_time;
        for factor in [floors, dense, experts, attention] {
            within("kernel_time", factor, 0.01..=100.0)?;
        }
        Ok(())
    }
}
