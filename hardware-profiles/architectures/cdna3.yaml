# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
base: hopper
source: Hopper's curves, with the constants here fitted to serving measurements
layer_floor:
  base: 48.9 us
  moe: 9.04 us
  latent: 129 us
  sparse: 68.3 us
  recurrent: 31.9 us
activation_passes: 23.5
routing_skew: 0.863
collective:
  exchange_floor: 15.7 us
  network_floor: 29.9 us
sustained:
  floors: 2.15
  expert_floors: 2.65
  link_floors: 0.844
  expert_bandwidth: 0.919
  bandwidth: 0.944
  compute: 0.967
  experts: 0.881
  attention: 0.879
  links: 0.717
