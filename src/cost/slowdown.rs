//! How an architecture's sustained speeds, an engine's kernels and a calibration combine.

use crate::profile::{Calibration, Engine, Hardware};

/// Factors on the times of kernels timed alone.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Slowdown {
    pub layer_floors: f64,
    pub kernel_floors: f64,
    pub expert_floors: f64,
    pub link_floors: f64,
    pub weight_reads: f64,
    pub expert_reads: f64,
    pub dense_compute: f64,
    pub expert_compute: f64,
    pub decode_attention: f64,
    pub prefill_attention: f64,
    pub links: f64,
}

impl Slowdown {
    #[cfg(any(test, feature = "internals"))]
    pub(super) const NONE: Self = Self {
        layer_floors: 1.0,
        kernel_floors: 1.0,
        expert_floors: 1.0,
        link_floors: 1.0,
        weight_reads: 1.0,
        expert_reads: 1.0,
        dense_compute: 1.0,
        expert_compute: 1.0,
        decode_attention: 1.0,
        prefill_attention: 1.0,
        links: 1.0,
    };

    pub(super) fn serving(hardware: &Hardware, engine: &Engine, calibration: &Calibration) -> Self {
        let (speed, time) = (hardware.kernels.sustained, engine.kernel_time);
        let floors = time.floors * calibration.floor_time;
        Self {
            layer_floors: floors,
            kernel_floors: floors / speed.floors,
            expert_floors: floors / speed.expert_floors,
            link_floors: floors / speed.link_floors,
            weight_reads: calibration.weight_time / speed.bandwidth,
            expert_reads: calibration.weight_time / speed.expert_bandwidth,
            dense_compute: time.dense * calibration.compute_time / speed.compute,
            expert_compute: time.experts * calibration.compute_time / speed.experts,
            decode_attention: time.attention * calibration.sequence_time / speed.attention,
            prefill_attention: calibration.compute_time / speed.compute,
            links: calibration.compute_time / speed.links,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::pool;

    #[test]
    fn times_multiply_and_speeds_divide() {
        let pool =
            pool(&["pools.main.engine.kernel_time.dense=3", "pools.main.hardware.kernels.sustained.compute=0.5"]);
        let calibration = Calibration { compute_time: 5.0, ..Calibration::default() };
        assert_eq!(
            Slowdown::serving(&pool.hardware, &pool.engine, &calibration),
            Slowdown {
                dense_compute: 30.0,
                prefill_attention: 10.0,
                expert_compute: 5.0,
                links: 5.0,
                ..Slowdown::NONE
            }
        );
    }
}
