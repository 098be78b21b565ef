//! One device's roofline: a fixed cost, then bytes and FLOPs at achievable efficiency.

use super::breakdown::Cost;
use super::slowdown::Slowdown;
use crate::profile::{Calibration, Dtype, Engine, Hardware, Kernel, Matrix};
use crate::units::{Bandwidth, Bytes, Flops, Seconds};

/// What an operator moves to or from memory.
#[derive(Debug, Clone, Copy)]
pub(super) struct MemoryTraffic {
    pub bytes: Bytes,
    pub slowdown: f64,
}

impl MemoryTraffic {
    pub(super) const NONE: Self = Self { bytes: Bytes::ZERO, slowdown: 1.0 };
}

/// What an operator computes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Arithmetic {
    pub flops: f64,
    /// The datasheet's rate for its math type.
    pub peak: Flops,
    pub slowdown: f64,
}

impl Arithmetic {
    pub(super) const NONE: Self = Self { flops: 0.0, peak: Flops(1.0), slowdown: 1.0 };
}

/// A device under some engine and calibration.
#[derive(Debug, Clone)]
pub struct Device {
    hardware: Hardware,
    slowdown: Slowdown,
    /// The share of the device that runs one layer.
    region: f64,
}

impl Device {
    /// The device as a micro-benchmark sees it.
    #[cfg(any(test, feature = "internals"))]
    pub fn isolated(hardware: Hardware) -> Self {
        Self { hardware, slowdown: Slowdown::NONE, region: 1.0 }
    }

    /// The device inside a server, with the share `region` of it running each layer.
    pub(crate) fn serving(hardware: &Hardware, engine: &Engine, calibration: &Calibration, region: f64) -> Self {
        Self { hardware: hardware.clone(), slowdown: Slowdown::serving(hardware, engine, calibration), region }
    }

    pub(super) fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    pub(super) fn slowdown(&self) -> &Slowdown {
        &self.slowdown
    }

    pub(super) fn floor(&self, kernel: Kernel) -> Cost {
        Cost::overhead(self.hardware.kernels.curve(kernel).floor.seconds() * self.slowdown.kernel_floors)
    }

    /// Whatever the slowdowns, neither the bytes nor the FLOPs take less time than the datasheet allows.
    pub(super) fn roofline(&self, kernel: Kernel, traffic: MemoryTraffic, arithmetic: Arithmetic) -> Cost {
        let curve = self.hardware.kernels.curve(kernel);
        let Arithmetic { flops, peak, .. } = arithmetic;
        let moving = traffic.bytes / Bandwidth(self.hardware.bandwidth.0 * self.region)
            * (traffic.slowdown / curve.bandwidth.0).max(1.0);
        let computing = Seconds(flops / (peak.0 * self.region)) * (arithmetic.slowdown / curve.compute.0).max(1.0);
        let longer = moving.max(computing);
        let norm = Seconds((moving.0 * moving.0 + computing.0 * computing.0).sqrt());
        let time = longer + (norm - longer) * self.hardware.kernels.knee.0;
        let counts = Cost { flops, at_peak: Seconds(flops / peak.0), bytes: traffic.bytes, ..Cost::default() };
        if moving >= computing { Cost { bandwidth: time, ..counts } } else { Cost { compute: time, ..counts } }
    }

    /// Element-wise operations that move `bytes` of activations.
    pub(super) fn elementwise(&self, bytes: Bytes) -> Cost {
        self.roofline(Kernel::Gemm16, MemoryTraffic { bytes, slowdown: self.slowdown.dense_compute }, Arithmetic::NONE)
    }

    /// `tokens` rows through a weight matrix.
    pub fn gemm(&self, tokens: f64, matrix: Matrix, weights: Dtype) -> Cost {
        let (math, peak) = self.hardware.math(weights);
        let kernel = Kernel::gemm(math);
        let bytes = Bytes(matrix.params() * weights.bytes() + 2.0 * tokens * (matrix.inputs + matrix.outputs));
        let traffic = MemoryTraffic { bytes, slowdown: self.slowdown.weight_reads };
        let arithmetic =
            Arithmetic { flops: 2.0 * tokens * matrix.params(), peak, slowdown: self.slowdown.dense_compute };
        self.floor(kernel) + self.roofline(kernel, traffic, arithmetic)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cost::fixtures::{assert_close, device, hardware, pool};
    use crate::units::{Share, Time};

    /// 200 MB of 16-bit weights. Each token adds 40 kB and 200 MFLOP, so the ridge lies at 102 tokens.
    const MATRIX: Matrix = Matrix { inputs: 1e4, outputs: 1e4 };

    #[test]
    fn a_gemm_is_bound_by_bytes_below_the_ridge_and_by_flops_above_it() {
        let [below, above] = [100.0, 105.0].map(|tokens| device().gemm(tokens, MATRIX, Dtype::Bf16));
        assert_close(below.bandwidth.0, 204e-6);
        assert_close(above.compute.0, 210e-6);
        assert_eq!([below.seconds(), above.seconds()], [below.bandwidth, above.compute]);
    }

    #[test]
    fn narrow_weights_without_a_peak_of_their_own_save_bytes_and_no_flops() {
        assert_close(device().gemm(1.0, MATRIX, Dtype::Fp8).seconds().0, 100.04e-6);
        assert_close(device().gemm(1000.0, MATRIX, Dtype::Fp8).seconds().0, 2e-3);
    }

    #[test]
    fn a_full_knee_takes_the_norm_of_both_times_and_the_floor_comes_on_top() {
        let mut hardware = hardware();
        hardware.kernels.knee = Share(1.0);
        hardware.kernels.curves[&Kernel::Default].floor = Time::MILLISECOND;
        let cost = Device::isolated(hardware).gemm(100.0, MATRIX, Dtype::Bf16);
        assert_close(cost.seconds().0, 1e-3 + f64::hypot(204e-6, 200e-6));
    }

    #[test]
    fn a_region_has_its_share_of_the_bandwidth_and_no_calibration_beats_the_datasheet() {
        let pool = pool(&[]);
        let seconds = |weight_time, region| {
            let calibration = Calibration { weight_time, ..Calibration::default() };
            Device::serving(&pool.hardware, &pool.engine, &calibration, region)
                .gemm(100.0, MATRIX, Dtype::Bf16)
                .seconds()
        };
        assert_close(seconds(2.0, 1.0).0, 408e-6);
        assert_close(seconds(0.5, 1.0).0, 204e-6);
        assert_close(seconds(1.0, 0.25).0, 816e-6);
    }
}
