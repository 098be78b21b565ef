//! Makes up the layers of an unreleased model from its parameter counts and a model that it resembles.

use super::{Attention, Ffn, Model};
use crate::error::{Result, ensure};
use crate::units::Params;

fn rounded(value: f64, multiple: u32) -> u32 {
    ((value / f64::from(multiple)).round().clamp(1.0, 1e6) as u32) * multiple
}

/// Sets the one size that `resize` controls so that `measure`, which is linear in it, reaches `target`.
fn solve(model: &mut Model, target: f64, multiple: u32, measure: fn(&Model) -> f64, resize: impl Fn(&mut Ffn, u32)) {
    let mut at = |size: u32| {
        for ffn in model.layers.iter_mut().filter_map(|layer| layer.ffn.as_mut()) {
            resize(ffn, size);
        }
        measure(model)
    };
    let (low, high) = (at(0), at(1024));
    at(rounded((target - low) / (high - low) * 1024.0, multiple));
}

/// The model with its depth, its widths and its query heads all `scale` times as large.
fn scaled(like: &Model, scale: f64) -> Model {
    let mut model = like.clone();
    model.hidden_size = rounded(f64::from(like.hidden_size) * scale, 128);
    for layer in &mut model.layers {
        layer.count = rounded(f64::from(layer.count) * scale, 1);
        match &mut layer.attention {
            Some(Attention::Grouped { heads, kv_heads, .. }) => {
                *heads = rounded(f64::from(*heads) * scale, (*kv_heads).max(16))
            }
            Some(Attention::Latent { heads, .. }) => *heads = rounded(f64::from(*heads) * scale, 16),
            _ => {}
        }
        if let Some(Ffn::Dense { width, .. }) = &mut layer.ffn {
            *width = rounded(f64::from(*width) * scale, 64);
        }
    }
    model
}

/// Sets the feed-forward width for the active count, and the number of experts for the total.
fn fit_ffns(model: &mut Model, total: Params, active: Params) {
    let sparse = active < total;
    // The routers grow with the number of experts, so the two sizes are fitted in turn, twice.
    for _ in 0..2 {
        solve(model, active.0, 16, Model::active_params, |ffn, size| match ffn {
            Ffn::Dense { width, .. } if !sparse => *width = size,
            Ffn::Moe(moe) => moe.width = size,
            Ffn::Dense { .. } => {}
        });
        if sparse {
            solve(model, total.0, 1, Model::total_params, |ffn, size| {
                if let Ffn::Moe(moe) = ffn {
                    moe.experts = size;
                }
            });
        }
    }
}

/// Scales depth and width by the cube root of the active size, then fits the feed-forward blocks to both counts.
pub(super) fn synthesise(like: &Model, total: Params, active: Params) -> Result<Model> {
    ensure!(active <= total, "active_params: {active} is more than total_params, {total}");
    let sparse = active < total;
    ensure!(
        sparse == like.experts().is_some(),
        "like: {} is {}, so active_params must be {} total_params",
        like.name,
        if sparse { "dense" } else { "a mixture of experts" },
        if sparse { "equal to" } else { "given, and less than" }
    );
    let mut model = scaled(like, (active.0 / like.active_params()).cbrt());
    fit_ffns(&mut model, total, active);
    let close = |got: f64, wanted: Params| (got / wanted.0 - 1.0).abs() < 0.05;
    ensure!(
        close(model.total_params(), total) && close(model.active_params(), active),
        "like: {} cannot be scaled to {total} total and {active} active parameters; name a model nearer in size",
        like.name
    );
    let experts =
        model.experts().map(|moe| format!(", {} of {} experts of width {}", moe.active, moe.experts, moe.width));
    model.name = if sparse { format!("{total}-A{active} model") } else { format!("{total} model") };
    model.source = format!("synthesised from {}", like.name);
    model.assumptions = Some(format!(
        "The {} is assumed to be shaped like {}, with its attention, vocabulary and storage types: {} layers of size {}{}.",
        model.name,
        like.name,
        model.depth(),
        model.hidden_size,
        experts.unwrap_or_default()
    ));
    Ok(model)
}
