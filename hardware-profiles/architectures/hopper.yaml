# Written by `cargo xtask refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
source: curves fitted to NVIDIA's kernel tables in ai-dynamo/aiconfigurator, and the other constants to serving measurements
curves:
  default:
    floor: 4 us
    bandwidth: 80%
    compute: 65%
  gemm16:
    floor: 3.8 us
    bandwidth: 0.85
    compute: 0.799
  gemm8:
    floor: 7.94 us
    bandwidth: 0.798
    compute: 0.546
  experts16:
    floor: 27.5 us
    bandwidth: 0.828
    compute: 0.629
  experts8:
    floor: 28.8 us
    bandwidth: 0.82
    compute: 0.373
  experts_weight_only:
    floor: 64.5 us
    bandwidth: 0.896
    compute: 0.258
  decode_attention16:
    floor: 13.6 us
    bandwidth: 0.85
    compute: 0.534
  decode_attention8:
    floor: 15.5 us
    bandwidth: 0.658
    compute: 0.38
  decode_latent16:
    floor: 18.8 us
    bandwidth: 0.86
    compute: 0.707
  decode_latent8:
    floor: 15.8 us
    bandwidth: 0.452
    compute: 0.671
  prefill_attention:
    floor: 18.3 us
    bandwidth: 0.348
    compute: 0.691
  prefill_latent:
    floor: 108 us
    bandwidth: 0.189
    compute: 0.81
knee: 0.77
expert_half_width: 13.6
expert_padding: 22.4
expert_passes: 11.9
scan_slowdown: 12
routing_skew: 0.868
activation_passes: 15.7
layer_floor:
  base: 25.1 us
  moe: 5.41 us
  latent: 19.2 us
  sparse: 58.2 us
  recurrent: 26.6 us
collective:
  floor: 2.93 us
  per_doubling: 1.19 us
  bandwidth: 0.681
  exchange_floor: 16.8 us
  network_floor: 30 us
sustained:
  floors: 1.9
  expert_floors: 3.0
  link_floors: 0.977
  expert_bandwidth: 0.94
  bandwidth: 0.93
  compute: 1.16
  experts: 1.11
  attention: 0.834
  links: 0.991
