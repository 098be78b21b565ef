# Written by `cargo xtask refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
base: hopper
source: Hopper's curves, with the constants here fitted to serving measurements
layer_floor:
  base: 33.4 us
  moe: 7.92 us
  latent: 117 us
  sparse: 58.2 us
  recurrent: 26.6 us
activation_passes: 16.5
routing_skew: 0.867
collective:
  exchange_floor: 15.8 us
  network_floor: 30 us
sustained:
  floors: 1.74
  expert_floors: 1.76
  link_floors: 0.919
  expert_bandwidth: 0.9
  bandwidth: 0.954
  compute: 0.868
  experts: 0.927
  attention: 0.91
  links: 0.821
