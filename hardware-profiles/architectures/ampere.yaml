# Written by `cargo xtask refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
source: curves fitted to NVIDIA's kernel tables in ai-dynamo/aiconfigurator, and the other constants to serving measurements
curves:
  default:
    floor: 4 us
    bandwidth: 80%
    compute: 65%
  gemm16:
    floor: 5.97 us
    bandwidth: 0.753
    compute: 0.78
  gemm_weight_only:
    floor: 19.2 us
    bandwidth: 0.803
    compute: 0.764
  experts16:
    floor: 39.3 us
    bandwidth: 0.729
    compute: 0.32
  experts_weight_only:
    floor: 38.9 us
    bandwidth: 0.934
    compute: 0.4
  decode_attention16:
    floor: 21.7 us
    bandwidth: 0.771
    compute: 0.527
  decode_latent16:
    floor: 143 us
    bandwidth: 0.362
    compute: 0.319
  decode_latent8:
    floor: 67.3 us
    bandwidth: 0.165
    compute: 0.331
  prefill_attention:
    floor: 21 us
    bandwidth: 0.741
    compute: 0.553
  prefill_latent:
    floor: 17.8 us
    bandwidth: 0.846
    compute: 0.509
knee: 0.806
expert_half_width: 53.8
expert_padding: 18.2
expert_passes: 2.66
scan_slowdown: 12
routing_skew: 0.868
activation_passes: 15.9
layer_floor:
  base: 24 us
  moe: 7.27 us
  latent: 24.2 us
  sparse: 58.2 us
  recurrent: 26.6 us
collective:
  floor: 5.17 us
  per_doubling: 1.2 us
  bandwidth: 0.621
  exchange_floor: 15.8 us
  network_floor: 30 us
sustained:
  floors: 1.82
  expert_floors: 1.86
  link_floors: 0.983
  expert_bandwidth: 0.975
  bandwidth: 0.984
  compute: 1.02
  experts: 0.953
  attention: 0.952
  links: 0.944
