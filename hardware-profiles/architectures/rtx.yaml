# Written by `cargo xtask refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
base: hopper
source: Hopper's curves, with the constants here fitted to serving measurements
layer_floor:
  base: 22.8 us
  moe: 7.32 us
  latent: 24.2 us
  sparse: 58.2 us
  recurrent: 26.6 us
activation_passes: 15.7
routing_skew: 0.867
collective:
  exchange_floor: 16 us
  network_floor: 30 us
sustained:
  floors: 1.81
  expert_floors: 1.86
  link_floors: 0.975
  expert_bandwidth: 0.959
  bandwidth: 1.03
  compute: 1.05
  experts: 0.949
  attention: 1.0
  links: 0.941
