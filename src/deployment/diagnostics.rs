//! What was chosen or assumed where a scenario was silent. `report` puts it into words.

use serde::{Deserialize, Serialize, Serializer};

use super::pool::Deployment;
use super::resolved::ResolvedScenario;
use crate::profile::{Dtype, Kernel, Math};
use crate::scenario::{Method, Parallel};
use crate::units::Share;

/// Something that the results rest on, and that the scenario did not state. In JSON it is its sentence.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "String")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's doc covers its fields")]
pub enum Assumption {
    /// The pool states no layout, and got the smallest with useful KV room.
    ChosenLayout { pool: String, parallel: Parallel },
    /// The model was built from its size alone, with the architecture that its profile's `note` describes.
    SynthesisedModel { note: String },
    /// The device has no arithmetic in the weights' type, so they save memory but no compute.
    WeightOnlyMath { pool: String, hardware: String, weights: Dtype },
    /// The device has no sources of its own, and reaches the shares of its datasheet that its architecture does.
    BorrowedEfficiency {
        pool: String,
        hardware: String,
        architecture: String,
        bandwidth: Share,
        compute: Share,
        region_per_layer: bool,
    },
    /// The mean yield of a speculative step, from a stated acceptance or from the method's default.
    SpeculationYield { pool: String, method: Method, drafts: u32, tokens_per_step: f64, is_stated: bool },
    /// The KV pool holds less than one request of the model's limit, so a real engine needs a lower one to start.
    NeedsContextLimit { pool: String, kv_tokens: u64, model_limit: u32 },
    /// The sentence of an assumption that was read back from JSON, which does not keep its figures.
    Stored(String),
}

impl From<String> for Assumption {
    fn from(sentence: String) -> Self {
        Self::Stored(sentence)
    }
}

impl Serialize for Assumption {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Assumption {
    /// Pool by pool, with a model that several pools share noted once.
    pub(crate) fn all(resolved: &ResolvedScenario) -> Vec<Self> {
        let mut all = Vec::new();
        for (name, deployment) in resolved.served() {
            let of_pool = [
                chosen_layout(name, deployment),
                deployment.pool.model.assumptions.clone().map(|note| Self::SynthesisedModel { note }),
                weight_only_math(name, deployment),
                borrowed_efficiency(name, deployment),
                speculation_yield(name, deployment),
                needs_context_limit(name, deployment),
            ];
            for assumption in of_pool.into_iter().flatten() {
                if !all.contains(&assumption) {
                    all.push(assumption);
                }
            }
        }
        all
    }
}

fn chosen_layout(name: &str, deployment: &Deployment) -> Option<Assumption> {
    let is_chosen = deployment.pool.parallel.is_none();
    is_chosen.then(|| Assumption::ChosenLayout { pool: name.to_owned(), parallel: deployment.parallel() })
}

fn weight_only_math(name: &str, deployment: &Deployment) -> Option<Assumption> {
    let (hardware, weights) = (&deployment.pool.hardware, deployment.precision().weights);
    let (math, _) = hardware.math(weights);
    (math == Math::WeightOnly).then(|| Assumption::WeightOnlyMath {
        pool: name.to_owned(),
        hardware: hardware.name.clone(),
        weights,
    })
}

fn borrowed_efficiency(name: &str, deployment: &Deployment) -> Option<Assumption> {
    let hardware = &deployment.pool.hardware;
    if !hardware.sources.is_empty() {
        return None;
    }
    let curve = hardware.kernels.curve(Kernel::Gemm16);
    Some(Assumption::BorrowedEfficiency {
        pool: name.to_owned(),
        hardware: hardware.name.clone(),
        architecture: hardware.architecture.clone(),
        bandwidth: curve.bandwidth,
        compute: curve.compute,
        region_per_layer: deployment.has_region_per_layer(),
    })
}

fn speculation_yield(name: &str, deployment: &Deployment) -> Option<Assumption> {
    let speculation = deployment.pool.speculation.as_ref()?;
    Some(Assumption::SpeculationYield {
        pool: name.to_owned(),
        method: speculation.method,
        drafts: speculation.drafts(),
        tokens_per_step: speculation.mean_length(),
        is_stated: speculation.acceptance.is_some() || speculation.accepted_length.is_some(),
    })
}

fn needs_context_limit(name: &str, deployment: &Deployment) -> Option<Assumption> {
    let (kv, model_limit) = (&deployment.kv, deployment.max_context);
    let is_needed = deployment.pool.engine.max_context.is_none() && kv.units(model_limit) > kv.capacity;
    is_needed.then(|| Assumption::NeedsContextLimit { pool: name.to_owned(), kv_tokens: kv.tokens(), model_limit })
}
