# Written by `cargo xtask refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
source: curves fitted to NVIDIA's kernel tables in ai-dynamo/aiconfigurator, and the other constants to serving measurements
curves:
  default:
    floor: 4 us
    bandwidth: 80%
    compute: 65%
  gemm16:
    floor: 3.79 us
    bandwidth: 0.826
    compute: 0.708
  gemm8:
    floor: 12.4 us
    bandwidth: 0.844
    compute: 0.476
  gemm4:
    floor: 7.09 us
    bandwidth: 0.539
    compute: 0.4
  experts16:
    floor: 14 us
    bandwidth: 0.863
    compute: 0.482
  experts8:
    floor: 25.2 us
    bandwidth: 0.914
    compute: 0.215
  experts4:
    floor: 17.1 us
    bandwidth: 0.836
    compute: 0.473
  experts_weight_only:
    floor: 17.2 us
    bandwidth: 0.827
    compute: 0.268
  decode_attention16:
    floor: 10.2 us
    bandwidth: 0.905
    compute: 0.539
  decode_attention8:
    floor: 11.4 us
    bandwidth: 0.842
    compute: 0.461
  decode_latent16:
    floor: 15.1 us
    bandwidth: 0.732
    compute: 0.671
  decode_latent8:
    floor: 12.9 us
    bandwidth: 0.828
    compute: 0.632
  prefill_attention:
    floor: 18.7 us
    bandwidth: 0.231
    compute: 0.643
  prefill_latent:
    floor: 21.8 us
    bandwidth: 0.351
    compute: 0.648
knee: 0.85
expert_half_width: 15.9
expert_padding: 45.4
expert_passes: 6.78
scan_slowdown: 12
routing_skew: 0.867
activation_passes: 16.2
layer_floor:
  base: 19.4 us
  moe: 6.28 us
  latent: 10.8 us
  sparse: 58.5 us
  recurrent: 26.7 us
collective:
  floor: 5.03 us
  per_doubling: 0.965 us
  bandwidth: 0.586
  exchange_floor: 15.4 us
  network_floor: 30 us
sustained:
  floors: 1.97
  expert_floors: 1.73
  link_floors: 1.03
  expert_bandwidth: 1.09
  bandwidth: 1.0
  compute: 1.0
  experts: 0.776
  attention: 0.991
  links: 0.915
