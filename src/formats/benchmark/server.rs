//! What a result says of the server: SGLang's `server_info`, and the accepted length that either client saves.

use serde::Deserialize;
use serde_json::Value;

use super::lenient::{or_default, typed};

/// The server's own settings, each absent unless it was saved.
#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub(crate) struct Server {
    /// The KV pool of one data-parallel rank.
    #[serde(rename = "max_total_num_tokens")]
    pub kv_tokens: Option<f64>,
    /// For all ranks together.
    pub max_running_requests: Option<f64>,
    /// For one rank. It is -1 if prompts are not chunked.
    pub chunked_prefill_size: Option<f64>,
    pub tp_size: Option<u32>,
    pub pp_size: Option<u32>,
    pub ep_size: Option<u32>,
    /// Ranks of attention if that is data-parallel, and otherwise replicas.
    pub dp_size: Option<u32>,
    pub attn_dp_size: Option<u32>,
    pub enable_dp_attention: Option<bool>,
    pub disable_radix_cache: Option<bool>,
    pub quantization: Option<String>,
    pub kv_cache_dtype: Option<String>,
    pub speculative_algorithm: Option<String>,
    #[serde(rename = "speculative_num_steps")]
    pub draft_tokens: Option<u32>,
    /// Mean tokens per step, the target's own included.
    pub accepted_length: Option<f64>,
}

#[serde_with::apply(_ => #[serde(default, deserialize_with = "or_default")])]
#[derive(Default, Deserialize)]
struct Saved {
    server_info: Server,
    /// SGLang's name.
    accept_length: Option<f64>,
    // vLLM's names.
    spec_decode_acceptance_length: Option<f64>,
    spec_decode_per_position_acceptance_rates: Vec<f64>,
}

impl Server {
    pub(super) fn of_result(document: &Value) -> Self {
        let saved: Saved = typed(document);
        let positions = saved.spec_decode_per_position_acceptance_rates.len() as u32;
        Self {
            accepted_length: saved.accept_length.or(saved.spec_decode_acceptance_length).filter(|&tokens| tokens > 1.0),
            draft_tokens: saved.server_info.draft_tokens.or((positions > 0).then_some(positions)),
            ..saved.server_info
        }
    }

    /// How many ranks its attention is divided into, if that is data-parallel.
    pub(crate) fn attention_ranks(&self) -> Option<u32> {
        self.attn_dp_size.or(self.dp_size).filter(|_| self.enable_dp_attention == Some(true))
    }
}
