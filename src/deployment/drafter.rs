//! The model that drafts, by method.

use crate::cost::{KvBytes, Placement, Precision};
use crate::profile::{Attention, Ffn, Hardware, Layer, Model, Quantization};
use crate::scenario::{Method, Parallel, Speculation};

/// EAGLE-3 drafts over the most frequent tokens only (arXiv 2503.01840).
const EAGLE_VOCABULARY: u32 = 32_000;

/// The drafter on the target's devices, and the bytes of weights that it adds to each.
pub(super) fn place(speculation: &Speculation, target: &Placement, hardware: &Hardware) -> Option<(Placement, f64)> {
    let model = &target.model;
    let attends = |layer: &&Layer| !matches!(layer.attention, None | Some(Attention::Recurrent { .. }));
    let attention = model
        .layers
        .iter()
        .rfind(attends)
        .and_then(|layer| layer.attention)
        .or(model.attentions().map(|(_, kind)| kind).next());
    let ffn = model.layers.iter().rev().find_map(|layer| layer.ffn);
    let one_layer =
        |ffn, vocab_size| Model { layers: vec![Layer { count: 1, attention, ffn }], vocab_size, ..model.clone() };
    let own_types = |draft: &Model| {
        Precision::settle(&Quantization { kv: Some(target.precision.kv), ..Quantization::default() }, draft, hardware)
    };
    let (draft, precision) = match speculation.method {
        Method::Ngram => return None,
        Method::Mtp => (one_layer(ffn, model.vocab_size), target.precision.clone()),
        Method::Eagle => {
            let dense = Ffn::Dense { width: model.hidden_size * 7 / 2, gated: true };
            let draft = Model {
                quantization: Quantization::default(),
                ..one_layer(Some(dense), model.vocab_size.min(EAGLE_VOCABULARY))
            };
            let precision = own_types(&draft);
            (draft, precision)
        }
        Method::Draft => {
            let draft = speculation.draft_model.as_deref()?.clone();
            let precision = own_types(&draft);
            (draft, precision)
        }
    };
    let ep = if draft.experts().is_some() { target.parallel.ep } else { 1 };
    let parallel = Parallel { pp: 1, ep, ..target.parallel };
    let placement = Placement { model: draft, precision, parallel, splits_by_head: target.splits_by_head };
    let embeddings = match speculation.method {
        Method::Mtp => 0.0,
        Method::Eagle if !placement.model.tied_embeddings => placement.embedding_bytes() / 2.0,
        _ => placement.embedding_bytes(),
    };
    let bytes = (placement.layer_bytes() + embeddings) / f64::from(target.parallel.pp);
    Some((placement, bytes))
}

/// The drafter's cache on one device, spread over the target's stages as its weights are.
pub(super) fn kv_bytes(draft: &Placement, target: &Placement) -> KvBytes {
    let (bytes, stages) = (draft.kv_bytes_per_device(), f64::from(target.parallel.pp));
    KvBytes { full: bytes.full / stages, windowed: bytes.windowed / stages, state: bytes.state / stages }
}
