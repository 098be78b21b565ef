//! The bytes of cache that a request takes.

use derive_more::{Add, Div};

use super::placement::Placement;
use crate::profile::Attention;
use crate::units::Bytes;

/// One request's cache, by how it grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Add, Div)]
pub(crate) struct KvBytes {
    /// Per token, in the layers that keep every token.
    pub full: Bytes,
    /// Per token within the window, in the layers that have one.
    pub windowed: Bytes,
    /// Recurrent state, whatever the length.
    pub state: Bytes,
}

impl KvBytes {
    /// On the fullest device.
    pub(crate) fn per_device(placement: &Placement) -> Self {
        let share = placement.stage_share() / f64::from(placement.parallel().cp);
        let kv_values = |attention| placement.attention(attention).kv_values;
        Self::sum_layers(placement, kv_values, placement.attention_shards(), share)
    }

    /// In the whole model, counting once what devices hold twice.
    pub(crate) fn in_all(placement: &Placement) -> Self {
        Self::sum_layers(placement, |attention| attention.kv_values(1.0), 1.0, 1.0)
    }

    fn sum_layers(placement: &Placement, kv_values: impl Fn(Attention) -> f64, state_shards: f64, share: f64) -> Self {
        let mut sum = Self::default();
        for (count, attention) in placement.model().attentions() {
            let layers = count * share;
            let per_token = Bytes(kv_values(attention) * placement.precision().kv.bytes()) + attention.index_bytes();
            if attention.window().is_some() {
                sum.windowed += per_token * layers;
            } else {
                sum.full += per_token * layers;
            }
            sum.state += attention.state_bytes() * layers / state_shards;
        }
        sum
    }

    /// In all layers, for a token that is within the window.
    pub(crate) fn per_token(&self) -> Bytes {
        self.full + self.windowed
    }

    /// For a whole request of `tokens`.
    pub(crate) fn of(&self, tokens: f64, window: Option<u32>) -> Bytes {
        self.full * tokens + self.windowed * window.map_or(tokens, |window| tokens.min(window.into())) + self.state
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::{assert_near, placement};

    fn per_device(model: &str, tp: u32) -> KvBytes {
        KvBytes::per_device(&placement(&[&format!("model={model}"), &format!("pools.main.parallel.tp={tp}")]))
    }

    #[test]
    fn kv_follows_the_stated_head_size_and_is_never_split_below_a_head() {
        assert_eq!(per_device("qwen3-32b", 1).full.0, 262_144.0);
        assert_eq!(
            [2, 4, 8, 16].map(|tp| per_device("qwen3-235b-a22b", tp).full.0),
            [96_256.0, 48_128.0, 48_128.0, 48_128.0]
        );
        assert_eq!([1, 8].map(|tp| per_device("deepseek-r1", tp).full.0), [70_272.0; 2]);
    }

    #[test]
    fn windowed_layers_hold_only_their_window() {
        assert_near(per_device("gpt-oss-120b", 1).of(32_768.0, Some(128)).0, 1.21e9, 0.005);
    }

    #[test]
    fn stages_and_context_groups_divide_the_cache_and_the_whole_counts_no_copy() {
        let placement = placement(&["pools.main.parallel={tp: 8, pp: 2, cp: 2}", "quantization.kv=fp8"]);
        // Two layers of one head, for every other token.
        assert_eq!(KvBytes::per_device(&placement).per_token(), Bytes(2.0 * (2.0 * 128.0) / 2.0));
        assert_eq!(KvBytes::in_all(&placement).per_token(), Bytes(4.0 * 2.0 * (2.0 * 128.0)));
    }

    #[test]
    fn a_recurrent_state_does_not_grow() {
        let layers =
            "[{count: 3, attention: {kind: recurrent, key_heads: 2, value_heads: 4, key_dim: 10, value_dim: 20}}]";
        let bytes = KvBytes::per_device(&placement(&[&format!("model.layers={layers}"), "pools.main.parallel.tp=2"]));
        assert_eq!([1.0, 1e6].map(|tokens| bytes.of(tokens, None)), [Bytes(3.0 * 2.0 * 10.0 * 20.0 * 4.0); 2]);
    }
}
