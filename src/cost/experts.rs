//! The cost of one layer's routed experts, on the device whose experts got the most tokens.

use super::breakdown::Cost;
use super::device::{Arithmetic, Device, MemoryTraffic};
use crate::profile::{Dtype, Experts, Kernel};
use crate::units::Bytes;

/// The routed experts of one layer, and how they are divided.
#[derive(Debug, Clone, Copy)]
pub struct ExpertShard {
    /// The whole layer's experts, before they are divided.
    pub moe: Experts,
    /// The model's hidden size.
    pub hidden: u32,
    /// Groups that the experts are divided into.
    pub ep: u32,
    /// Devices that share each expert.
    pub tp: f64,
    /// The storage type of the experts' weights.
    pub weights: Dtype,
}

/// What routing sends to the busiest device. A row is one token in one expert.
struct RoutedLoad {
    experts_read: f64,
    rows: f64,
    /// What an even division would send it.
    mean_rows: f64,
}

impl ExpertShard {
    /// The time for `tokens` tokens of the whole layer, on the device that the others wait for.
    pub fn cost(self, device: &Device, tokens: f64) -> Cost {
        let Self { moe, hidden, tp, weights, .. } = self;
        let (kernels, slowdown) = (&device.hardware().kernels, device.slowdown());
        let (math, peak) = device.hardware().math(weights);
        let kernel = Kernel::experts(math);
        let RoutedLoad { experts_read, rows, mean_rows } = self.busiest(tokens, kernels.routing_skew);
        let (params, width) = (moe.params_each(hidden) / tp, f64::from(moe.width) / tp);
        let waste =
            (rows + experts_read * kernels.expert_padding) / mean_rows * (1.0 + kernels.expert_half_width / width);
        let traffic =
            MemoryTraffic { bytes: Bytes(experts_read * params * weights.bytes()), slowdown: slowdown.expert_reads };
        let arithmetic =
            Arithmetic { flops: 2.0 * mean_rows * params, peak, slowdown: waste * slowdown.expert_compute };
        // Gathering rows and adding up the results moves 16-bit activations, whatever the weights' type.
        let shuffled = Bytes(kernels.expert_passes * 2.0 * moe.input_size(hidden) * (rows + tokens));
        Cost::overhead(kernels.curve(kernel).floor.seconds() * slowdown.expert_floors)
            + device.elementwise(shuffled)
            + device.roofline(kernel, traffic, arithmetic)
    }

    /// The weights on one device.
    pub(super) fn bytes(self) -> Bytes {
        Bytes(self.experts_held() * self.moe.params_each(self.hidden) / self.tp * self.weights.bytes())
    }

    /// Experts are padded to divide evenly.
    fn experts_held(self) -> f64 {
        self.moe.experts.div_ceil(self.ep).into()
    }

    fn busiest(self, tokens: f64, skew: f64) -> RoutedLoad {
        let (groups, held, active) = (f64::from(self.ep), self.experts_held(), f64::from(self.moe.active));
        // The largest of `ep` normal draws lies about this many standard deviations above their mean.
        let worst = (1.1 * groups.ln()).sqrt();
        let touched = experts_touched(self.moe, tokens, skew);
        let mean_read = touched / groups;
        let read = mean_read + worst * (mean_read * (1.0 - mean_read / held).max(0.0)).sqrt();
        let mean_rows = tokens * active / groups;
        let rows = mean_rows * (1.0 + worst * (1.0 / mean_rows + skew / held).sqrt());
        RoutedLoad {
            experts_read: read.clamp(1.0, held.min(touched).max(1.0)),
            rows: rows.min(tokens * held.min(active)),
            mean_rows,
        }
    }
}

/// The expected number of experts that `tokens` tokens use, when their popularity is gamma with variance `skew`.
fn experts_touched(moe: Experts, tokens: f64, skew: f64) -> f64 {
    let (all, active) = (f64::from(moe.experts), f64::from(moe.active));
    let exposure = -(tokens - 1.0).max(0.0) * (1.0 - active / all).max(1e-9).ln();
    let missed = if skew > 1e-6 { (1.0 + exposure * skew).powf(-1.0 / skew) } else { (-exposure).exp() };
    all - (all - active) * missed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::{assert_close, assert_near, device, pool};

    /// 64 experts of 3 million weights, 4 for each token.
    fn shard(ep: u32) -> ExpertShard {
        let moe = Experts { experts: 64, active: 4, width: 1000, shared_width: 0, latent_size: None, gated: true };
        ExpertShard { moe, hidden: 1000, ep, tp: 1.0, weights: Dtype::Bf16 }
    }

    #[test]
    fn a_step_reads_more_experts_as_the_batch_grows() {
        let model = pool(&["model=qwen3-30b-a3b"]).model;
        assert_near(model.total_params(), 30.5e9, 0.002);
        assert_close(experts_touched(model.experts().unwrap(), 1.0, 0.0), 8.0);
        assert_close(experts_touched(model.experts().unwrap(), 32.0, 0.0), 128.0 * (1.0 - (15.0_f64 / 16.0).powi(32)));
    }

    #[test]
    fn exponential_popularity_misses_an_expert_with_the_chance_of_one_over_one_plus_its_exposure() {
        let exposure = 31.0 * (16.0_f64 / 15.0).ln();
        assert_close(experts_touched(shard(1).moe, 32.0, 1.0), 64.0 - 60.0 / (1.0 + exposure));
    }

    #[test]
    fn one_token_reads_its_own_experts_and_many_are_bound_by_their_flops() {
        assert_close(shard(1).cost(&device(), 1.0).bandwidth.0, 4.0 * 6e6 / 1e12);
        assert_close(shard(1).cost(&device(), 1e4).compute.0, 2.0 * 4e4 * 3e6 / 1e14);
    }

    #[test]
    fn the_busiest_device_sets_the_time_and_only_the_mean_is_useful() {
        let cost = shard(4).cost(&device(), 1e4);
        // Its 10,000 rows have a standard deviation of 100.
        let rows = 1e4 + 100.0 * (1.1 * 4_f64.ln()).sqrt();
        assert_close(cost.seconds().0, 2.0 * rows * 3e6 / 1e14);
        assert_eq!((cost.flops, cost.bytes), (2.0 * 1e4 * 3e6, Bytes(16.0 * 6e6)));
    }
}
