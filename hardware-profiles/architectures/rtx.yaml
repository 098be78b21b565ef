# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
base: hopper
source: Hopper's curves, with the constants here fitted to serving measurements
layer_floor:
  base: 30.9 us
  moe: 7.59 us
  latent: 31.6 us
  sparse: 68.3 us
  recurrent: 31.9 us
activation_passes: 22.8
routing_skew: 0.863
collective:
  exchange_floor: 16.1 us
  network_floor: 29.9 us
sustained:
  floors: 2.25
  expert_floors: 2.73
  link_floors: 0.897
  expert_bandwidth: 0.97
  bandwidth: 1.02
  compute: 1.15
  experts: 0.897
  attention: 0.983
  links: 0.84
