# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
base: hopper
source: Hopper's curves, with the constants here fitted to serving measurements
layer_floor:
  base: 130 us
  moe: 11.1 us
  latent: 282 us
  sparse: 142 us
  recurrent: 63.7 us
activation_passes: 18.7
routing_skew: 0.91
collective:
  exchange_floor: 28.9 us
  network_floor: 31.4 us
sustained:
  floors: 1
  expert_floors: 1
  link_floors: 1
  expert_bandwidth: 1
  bandwidth: 0.921
  compute: 0.922
  experts: 0.869
  attention: 0.872
  links: 0.698
