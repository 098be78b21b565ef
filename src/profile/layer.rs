//! The kinds of layer that a model is made of, and their shapes.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure, within};
use crate::units::Bytes;

/// Layers of one shape. Their order in the model does not change the cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    /// How many such layers the model has.
    pub count: u32,
    /// What mixes tokens, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attention: Option<Attention>,
    /// The feed-forward block, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ffn: Option<Ffn>,
}

/// The shape of a weight matrix. One device's part of it may have a fractional width.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Matrix {
    /// Width of its input.
    pub inputs: f64,
    /// Width of its output.
    pub outputs: f64,
}

impl Matrix {
    /// A matrix from `inputs` to `outputs` values.
    pub fn new(inputs: impl Into<f64>, outputs: impl Into<f64>) -> Self {
        Self { inputs: inputs.into(), outputs: outputs.into() }
    }

    /// Its number of weights.
    pub fn params(self) -> f64 {
        self.inputs * self.outputs
    }
}

/// The indexer of sparse attention: it scores every earlier token and picks `top_k` to attend to.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Indexer {
    pub top_k: u32,
    pub heads: u32,
    pub head_dim: u32,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

/// How a layer mixes tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Attention {
    /// Multi-head or grouped-query attention, over all tokens or a sliding window.
    Grouped {
        heads: u32,
        kv_heads: u32,
        head_dim: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        window: Option<u32>,
        #[serde(default, skip_serializing_if = "is_false")]
        output_gate: bool,
    },
    /// Multi-head latent attention, which caches one compressed vector per token.
    Latent {
        heads: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        q_rank: Option<u32>,
        kv_rank: u32,
        nope_dim: u32,
        rope_dim: u32,
        v_dim: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        sparse: Option<Indexer>,
    },
    /// Linear attention or a state-space layer: a fixed state per request. Mamba's groups are `key_heads`.
    Recurrent { key_heads: u32, value_heads: u32, key_dim: u32, value_dim: u32 },
}

impl Attention {
    /// The heads that tensor parallelism has to divide.
    pub fn heads(self) -> u32 {
        match self {
            Self::Grouped { heads, .. } | Self::Latent { heads, .. } | Self::Recurrent { value_heads: heads, .. } => {
                heads
            }
        }
    }

    /// The projections on one of `shards` devices.
    pub fn projections(self, hidden: u32, shards: f64) -> Vec<Matrix> {
        let local = f64::from(self.heads()) / shards;
        match self {
            Self::Grouped { head_dim, output_gate, .. } => {
                let width = local * f64::from(head_dim);
                let queries = if output_gate { 2.0 * width } else { width };
                vec![Matrix::new(hidden, queries + self.kv_values(shards)), Matrix::new(width, hidden)]
            }
            Self::Latent { q_rank, kv_rank, nope_dim, rope_dim, v_dim, sparse, .. } => {
                let query_input = q_rank.unwrap_or(hidden);
                let mut matrices = vec![
                    Matrix::new(hidden, q_rank.unwrap_or(0) + kv_rank + rope_dim),
                    Matrix::new(query_input, local * f64::from(nope_dim + rope_dim)),
                    Matrix::new(kv_rank, local * f64::from(nope_dim + v_dim)),
                    Matrix::new(local * f64::from(v_dim), hidden),
                ];
                if let Some(Indexer { heads, head_dim, .. }) = sparse {
                    matrices.push(Matrix::new(query_input, f64::from(heads) * f64::from(head_dim)));
                    matrices.push(Matrix::new(hidden, head_dim + heads));
                }
                matrices
            }
            Self::Recurrent { key_heads, key_dim, value_dim, .. } => {
                let values = local * f64::from(value_dim);
                let keys = f64::from(key_heads) * f64::from(key_dim) / shards;
                vec![Matrix::new(hidden, 2.0 * (keys + values + local)), Matrix::new(values, hidden)]
            }
        }
    }

    /// Values cached per token on one of `shards` devices. A KV head is never split, nor is a latent vector.
    pub fn kv_values(self, shards: f64) -> f64 {
        match self {
            Self::Grouped { kv_heads, head_dim, .. } => {
                2.0 * (f64::from(kv_heads) / shards).ceil() * f64::from(head_dim)
            }
            Self::Latent { kv_rank, rope_dim, .. } => (kv_rank + rope_dim).into(),
            Self::Recurrent { .. } => 0.0,
        }
    }

    /// The indexer's key for one token: 8-bit values and one 32-bit scale.
    pub fn index_bytes(self) -> Bytes {
        match self {
            Self::Latent { sparse: Some(indexer), .. } => Bytes(f64::from(indexer.head_dim) + 4.0),
            _ => Bytes::ZERO,
        }
    }

    /// One request's recurrent state, which is kept in 32 bits.
    pub fn state_bytes(self) -> Bytes {
        match self {
            Self::Recurrent { value_heads, key_dim, value_dim, .. } => {
                Bytes(4.0 * f64::from(value_heads) * f64::from(key_dim) * f64::from(value_dim))
            }
            _ => Bytes::ZERO,
        }
    }

    /// The tokens that the layer keeps, if it forgets older ones.
    pub fn window(self) -> Option<u32> {
        match self {
            Self::Grouped { window, .. } => window,
            _ => None,
        }
    }

    /// The most tokens that one query attends to, if there is a limit.
    pub fn cap(self) -> Option<u32> {
        match self {
            Self::Latent { sparse, .. } => sparse.map(|indexer| indexer.top_k),
            other => other.window(),
        }
    }
}

fn gated() -> bool {
    true
}

/// A mixture of experts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Experts {
    /// Routed experts in each layer, without the shared ones.
    pub experts: u32,
    /// Routed experts per token.
    pub active: u32,
    /// Intermediate size of one.
    pub width: u32,
    /// Intermediate size of the shared experts together.
    #[serde(default)]
    pub shared_width: u32,
    /// The width that tokens are projected to for the routed experts, if not the hidden size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latent_size: Option<u32>,
    /// Three matrices per expert, not two.
    #[serde(default = "gated")]
    pub gated: bool,
}

impl Experts {
    /// The width of a routed expert's input.
    pub fn input_size(self, hidden: u32) -> f64 {
        self.latent_size.unwrap_or(hidden).into()
    }

    /// The weights of one routed expert.
    pub fn params_each(self, hidden: u32) -> f64 {
        (2.0 + f64::from(self.gated)) * self.input_size(hidden) * f64::from(self.width)
    }
}

/// What a layer does to each token by itself.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Ffn {
    /// One block that every token passes.
    Dense {
        /// Hugging Face's `intermediate_size`, which counts one of a gated pair of matrices.
        width: u32,
        /// Three matrices, not two.
        #[serde(default = "gated")]
        gated: bool,
    },
    /// Each token passes a few routed experts, and any shared ones.
    Moe(Experts),
}

impl Ffn {
    /// The matrices that every token passes, on one of `shards` devices. The router is not among them.
    pub fn dense_matrices(self, hidden: u32, shards: f64) -> Vec<Matrix> {
        let (width, gated, latent) = match self {
            Self::Dense { width, gated } => (width, gated, None),
            Self::Moe(moe) => (moe.shared_width, moe.gated, moe.latent_size),
        };
        let width = f64::from(width) / shards;
        let mut matrices = vec![Matrix::new(hidden, width * (1.0 + f64::from(gated))), Matrix::new(width, hidden)];
        if let Some(size) = latent {
            matrices.extend([Matrix::new(hidden, size), Matrix::new(size, hidden)]);
        }
        matrices.retain(|matrix| matrix.params() > 0.0);
        matrices
    }

    /// The routed experts, if it has any.
    pub fn experts(self) -> Option<Experts> {
        match self {
            Self::Dense { .. } => None,
            Self::Moe(moe) => Some(moe),
        }
    }
}

impl Layer {
    pub(super) fn check(&self) -> Result<()> {
        within("count", self.count, 1..=10_000)?;
        ensure!(self.attention.is_some() || self.ffn.is_some(), "a layer needs `attention`, `ffn` or both");
        let mut sizes = match self.attention {
            None => vec![],
            Some(Attention::Grouped { heads, kv_heads, head_dim, window, .. }) => {
                within("kv_heads", kv_heads, 1..=heads.max(1))?;
                vec![("heads", heads), ("head_dim", head_dim), ("window", window.unwrap_or(1))]
            }
            Some(Attention::Latent { heads, q_rank, kv_rank, nope_dim, rope_dim, v_dim, sparse }) => {
                let index = sparse.unwrap_or(Indexer { top_k: 1, heads: 1, head_dim: 1 });
                vec![
                    ("heads", heads),
                    ("q_rank", q_rank.unwrap_or(1)),
                    ("kv_rank", kv_rank),
                    ("nope_dim", nope_dim),
                    ("rope_dim", rope_dim.max(1)),
                    ("v_dim", v_dim),
                    ("sparse.top_k", index.top_k),
                    ("sparse.heads", index.heads),
                    ("sparse.head_dim", index.head_dim),
                ]
            }
            Some(Attention::Recurrent { key_heads, value_heads, key_dim, value_dim }) => {
                vec![
                    ("key_heads", key_heads),
                    ("value_heads", value_heads),
                    ("key_dim", key_dim),
                    ("value_dim", value_dim),
                ]
            }
        };
        match self.ffn {
            None => {}
            Some(Ffn::Dense { width, .. }) => sizes.push(("width", width)),
            Some(Ffn::Moe(moe)) => {
                within("active", moe.active, 1..=moe.experts.max(1))?;
                let latent_size = moe.latent_size.unwrap_or(1);
                sizes.extend([("experts", moe.experts), ("width", moe.width), ("latent_size", latent_size)]);
            }
        }
        sizes.into_iter().try_for_each(|(key, size)| within(key, size, 1..=10_000_000))
    }
}
