# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
base: hopper
source: Hopper's curves, with the constants here fitted to serving measurements
layer_floor:
  base: 31.4 us
  moe: 8.12 us
  latent: 37.5 us
  sparse: 68.3 us
  recurrent: 31.9 us
activation_passes: 23.0
routing_skew: 0.863
collective:
  exchange_floor: 15.7 us
  network_floor: 29.9 us
sustained:
  floors: 2.23
  expert_floors: 2.69
  link_floors: 0.89
  expert_bandwidth: 0.968
  bandwidth: 0.975
  compute: 1.13
  experts: 0.893
  attention: 0.906
  links: 0.852
