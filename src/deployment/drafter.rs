//! The model that drafts, by method, and the memory that it takes on the target's devices.

use crate::cost::{KvBytes, Placement, Precision, embedding_bytes, layer_bytes};
use crate::profile::{Attention, Ffn, Hardware, Layer, Model, Quantization};
use crate::scenario::{Method, Parallel, Speculation};
use crate::units::Bytes;

/// EAGLE-3 drafts over the most frequent tokens only (arXiv 2503.01840).
const EAGLE_VOCABULARY: u32 = 32_000;

/// Its weights and its cache are spread over the target's stages.
pub(super) struct Drafter {
    pub placement: Placement,
    /// On each device.
    pub weights: Bytes,
    /// On each device. The pool has only the target's window, so the drafter's layers keep every token.
    pub kv: KvBytes,
}

impl Drafter {
    /// `None` if the method runs no model.
    pub(super) fn place(speculation: &Speculation, target: &Placement, hardware: &Hardware) -> Option<Self> {
        let model = draft_model(speculation, target.model())?;
        let precision = if speculation.method == Method::Mtp {
            target.precision().clone()
        } else {
            let same_kv = Quantization { kv: Some(target.precision().kv), ..Quantization::default() };
            Precision::settle(&same_kv, &model, hardware)
        };
        let ep = if model.experts().is_some() { target.parallel().ep } else { 1 };
        let placement = Placement::new(model, precision, Parallel { pp: 1, ep, ..target.parallel() }, hardware);
        let embeddings = match speculation.method {
            Method::Mtp => Bytes::ZERO,
            Method::Eagle if !placement.model().tied_embeddings => embedding_bytes(&placement) / 2.0,
            _ => embedding_bytes(&placement),
        };
        let stages = f64::from(target.parallel().pp);
        let kv = KvBytes::per_device(&placement) / stages;
        Some(Self {
            weights: (layer_bytes(&placement) + embeddings) / stages,
            kv: KvBytes { full: kv.per_token(), windowed: Bytes::ZERO, ..kv },
            placement,
        })
    }
}

fn draft_model(speculation: &Speculation, target: &Model) -> Option<Model> {
    match speculation.method {
        Method::Ngram => None,
        Method::Draft => speculation.draft_model.as_deref().cloned(),
        Method::Mtp => Some(one_layer(target, target.layers.iter().rev().find_map(|layer| layer.ffn))),
        Method::Eagle => Some(Model {
            quantization: Quantization::default(),
            vocab_size: target.vocab_size.min(EAGLE_VOCABULARY),
            ..one_layer(target, Some(Ffn::Dense { width: target.hidden_size * 7 / 2, gated: true }))
        }),
    }
}

/// The target cut to one layer, with its last kind of attention that has a KV cache, or else its first kind.
fn one_layer(target: &Model, ffn: Option<Ffn>) -> Model {
    let kinds = || target.layers.iter().filter_map(|layer| layer.attention);
    let attention = kinds().rfind(|kind| !matches!(kind, Attention::Recurrent { .. })).or(kinds().next());
    Model { layers: vec![Layer { count: 1, attention, ffn }], ..target.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::{HEAD_PARAMS, LAYER_PARAMS, placement, pool};

    fn drafter(overrides: &[&str]) -> Option<Drafter> {
        let pool = pool(overrides);
        Drafter::place(pool.speculation.as_ref().unwrap(), &placement(overrides), &pool.hardware)
    }

    #[test]
    fn multi_token_prediction_adds_one_layer_of_the_target_over_all_stages() {
        let mtp =
            drafter(&["pools.main.speculation.method=mtp", "quantization.weights=fp8", "pools.main.parallel.pp=2"])
                .unwrap();
        assert_eq!([mtp.weights, mtp.kv.full], [Bytes(LAYER_PARAMS / 2.0), Bytes(1024.0 / 2.0)]);
    }

    #[test]
    fn eagle_adds_a_16_bit_layer_and_a_head_and_ngrams_add_nothing() {
        let layer = 1024.0 * (1024.0 + 512.0 + 1024.0 + 3.0 * 3584.0);
        let eagle = drafter(&["pools.main.speculation.method=eagle", "quantization.weights=fp8"]).unwrap();
        assert_eq!(eagle.weights, Bytes(2.0 * (layer + HEAD_PARAMS)));
        assert!(drafter(&["pools.main.speculation.method=ngram"]).is_none());
    }
}
