# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
base: hopper
source: Hopper's curves, with the constants here fitted to serving measurements
layer_floor:
  base: 83 us
  moe: 10.8 us
  latent: 65.9 us
  sparse: 142 us
  recurrent: 63.7 us
activation_passes: 18.2
routing_skew: 0.911
collective:
  exchange_floor: 30.4 us
  network_floor: 31.4 us
sustained:
  floors: 1
  expert_floors: 1
  link_floors: 1
  expert_bandwidth: 1
  bandwidth: 1.0
  compute: 1.11
  experts: 0.888
  attention: 0.978
  links: 0.804
