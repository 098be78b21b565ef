//! A machine and a model with round figures, so that tests can work their costs out by hand.

use super::device::Device;
use super::placement::Placement;
use super::precision::Precision;
use crate::profile::Hardware;
use crate::scenario::{Scenario, Served, Source};

/// Kernels reach the datasheet's figures and have no fixed costs, and the engine takes no time.
const IDEAL: &str = "
model:
  hidden_size: 1024
  vocab_size: 4096
  max_context: 100000
  layers:
    - {count: 4, attention: {kind: grouped, heads: 8, kv_heads: 2, head_dim: 128}, ffn: {kind: dense, width: 4096}}
pools:
  main:
    parallel: {tp: 1}
    engine: {base: vllm, software: dataflow, overlap: false}
    hardware:
      family: rdu
      group: 1
      splits_by_head: true
      memory: 100 GB
      bandwidth: 1 TB/s
      flops: {bf16: 100 TFLOP/s}
      scale_up: {bandwidth: 100 GB/s, devices: 8, topology: switched}
      scale_out: {bandwidth: 10 GB/s, latency: 5 us}
      kernels:
        curves:
          default: {floor: 0 us, bandwidth: 100%, compute: 100%}
          experts16: {floor: 0 us, bandwidth: 100%, compute: 100%}
        layer_floor: {base: 0 us, moe: 0 us, latent: 0 us}
        collective: {bandwidth: 100%}
workload: {concurrency: 1, requests: 1, input_tokens: 100, output_tokens: 10}
";

/// The weights of one of the model's four layers: queries, keys and values, the output, and a gated block.
pub(crate) const LAYER_PARAMS: f64 = 1024.0 * (1024.0 + 512.0 + 1024.0 + 3.0 * 4096.0);
/// Those of its output head, and of its embedding.
pub(crate) const HEAD_PARAMS: f64 = 1024.0 * 4096.0;

/// Each override is `PATH=VALUE`.
pub(crate) fn scenario(yaml: &str, overrides: &[&str]) -> Scenario {
    let mut source = Source::parse(yaml).unwrap();
    for assignment in overrides {
        source.assign(assignment).unwrap();
    }
    source.resolve().unwrap()
}

pub(crate) fn pool(overrides: &[&str]) -> Served {
    scenario(IDEAL, overrides).served().next().unwrap().1.clone()
}

pub(super) fn hardware() -> Hardware {
    Hardware::clone(&pool(&[]).hardware)
}

pub(super) fn device() -> Device {
    Device::isolated(hardware())
}

pub(crate) fn placement(overrides: &[&str]) -> Placement {
    let Served { model, hardware, quantization, parallel, .. } = &pool(overrides);
    let precision = Precision::settle(quantization, model, hardware);
    Placement::new((**model).clone(), precision, parallel.unwrap(), hardware)
}

#[track_caller]
pub(crate) fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance * expected.abs(),
        "{actual} is not within {tolerance} of {expected}"
    );
}

/// Equal but for the rounding of floats.
#[track_caller]
pub(crate) fn assert_close(actual: f64, expected: f64) {
    assert_near(actual, expected, 1e-9);
}
