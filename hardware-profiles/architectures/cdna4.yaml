# Written by `cargo xtask refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
base: hopper
source: Hopper's curves, with the constants here fitted to serving measurements
layer_floor:
  base: 24.4 us
  moe: 7.73 us
  latent: 34.7 us
  sparse: 58.2 us
  recurrent: 26.6 us
activation_passes: 15.9
routing_skew: 0.867
collective:
  exchange_floor: 15.8 us
  network_floor: 30 us
sustained:
  floors: 1.8
  expert_floors: 1.86
  link_floors: 0.963
  expert_bandwidth: 0.951
  bandwidth: 0.981
  compute: 1.04
  experts: 0.953
  attention: 0.935
  links: 0.954
