# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
base: hopper
source: Hopper's curves, with the constants here fitted to serving measurements
layer_floor:
  base: 88.7 us
  moe: 9.49 us
  latent: 85.1 us
  sparse: 142 us
  recurrent: 63.7 us
activation_passes: 18.2
routing_skew: 0.911
collective:
  exchange_floor: 29 us
  network_floor: 31.4 us
sustained:
  floors: 1
  expert_floors: 1
  link_floors: 1
  expert_bandwidth: 1
  bandwidth: 0.968
  compute: 1.07
  experts: 0.885
  attention: 0.891
  links: 0.813
