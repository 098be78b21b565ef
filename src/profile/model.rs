//! A model: a list of layer kinds, and the sizes that follow from it.

use serde::{Deserialize, Serialize};

use super::{Attention, Experts, Ffn, Layer, Matrix, Quantization};
use crate::error::{At, Result, ensure, within};

/// The shape of a language model. Vision and audio towers are left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// What reports call it.
    #[serde(default)]
    pub name: String,
    /// Where its figures come from.
    #[serde(default)]
    pub source: String,
    /// Width of the residual stream.
    pub hidden_size: u32,
    /// Rows of the embedding and of the output head.
    pub vocab_size: u32,
    /// The most tokens in one request, input and output together.
    pub max_context: u32,
    /// The output head shares the embedding's weights.
    #[serde(default)]
    pub tied_embeddings: bool,
    /// The checkpoint's storage types.
    #[serde(default)]
    pub quantization: Quantization,
    /// Its layers, by kind.
    pub layers: Vec<Layer>,
    /// What was assumed to make the layers up, for a model given by its parameter counts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assumptions: Option<String>,
}

impl Model {
    /// The number of layers.
    pub fn depth(&self) -> u32 {
        self.layers.iter().map(|layer| layer.count).sum()
    }

    /// Each kind of attention, with the number of layers that have it.
    pub fn attentions(&self) -> impl Iterator<Item = (f64, Attention)> {
        self.layers.iter().filter_map(|layer| Some((layer.count.into(), layer.attention?)))
    }

    /// The routed experts, if it has any.
    pub fn experts(&self) -> Option<Experts> {
        self.layers.iter().find_map(|layer| layer.ffn?.experts())
    }

    /// The window or top-k limit of the layers that have one.
    pub fn context_cap(&self) -> Option<u32> {
        self.attentions().find_map(|(_, attention)| attention.cap())
    }

    /// The weights of the embedding and the output head.
    pub fn embedding_params(&self) -> f64 {
        f64::from(self.hidden_size) * f64::from(self.vocab_size) * if self.tied_embeddings { 1.0 } else { 2.0 }
    }

    fn params(&self, counted_experts: impl Fn(Experts) -> u32) -> f64 {
        let hidden = self.hidden_size;
        let norm = f64::from(hidden);
        let sum = |matrices: Vec<Matrix>| norm + matrices.into_iter().map(Matrix::params).sum::<f64>();
        let routed =
            |moe: Experts| f64::from(counted_experts(moe)) * moe.params_each(hidden) + norm * f64::from(moe.experts);
        let per_layer = |layer: &Layer| {
            layer.attention.map_or(0.0, |attention| sum(attention.projections(hidden, 1.0)))
                + layer.ffn.map_or(0.0, |ffn| sum(ffn.dense_matrices(hidden, 1.0)))
                + layer.ffn.and_then(Ffn::experts).map_or(0.0, routed)
        };
        self.embedding_params()
            + norm
            + self.layers.iter().map(|layer| f64::from(layer.count) * per_layer(layer)).sum::<f64>()
    }

    /// All weights, with every expert, the embeddings and the norms.
    pub fn total_params(&self) -> f64 {
        self.params(|moe| moe.experts)
    }

    /// The weights that one token uses, embeddings included.
    pub fn active_params(&self) -> f64 {
        self.params(|moe| moe.active)
    }

    /// 16-bit KV bytes of one token in all attention layers, within any window.
    pub fn kv_bytes_per_token(&self) -> u64 {
        self.attentions().map(|(count, attention)| count * 2.0 * attention.kv_values(1.0)).sum::<f64>() as u64
    }

    pub(crate) fn check(&self) -> Result<()> {
        within("hidden_size", self.hidden_size, 1..=1_000_000)?;
        within("vocab_size", self.vocab_size, 1..=10_000_000)?;
        within("max_context", self.max_context, 2..=100_000_000)?;
        within("layers: the number of kinds", self.layers.len(), 1..=1000)?;
        for (index, layer) in self.layers.iter().enumerate() {
            layer.check().at(format_args!("layers[{index}]"))?;
        }
        ensure!(self.attentions().next().is_some(), "layers: at least one needs `attention`");
        let mut caps = self.attentions().filter_map(|(_, attention)| attention.cap());
        ensure!(
            caps.all(|cap| Some(cap) == self.context_cap()),
            "layers: all windows and top_k limits must be one size"
        );
        Ok(())
    }
}
