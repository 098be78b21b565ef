source: >-
  The bandwidth share and the layer floor are fitted to the four WSE-2 decode speeds of WaferLLM (arXiv
  2502.04563). The compute share is our estimate.
curves:
  default: {floor: 0 us, bandwidth: 10%, compute: 30%}
knee: 0
expert_half_width: 0
expert_padding: 0
expert_passes: 0
scan_slowdown: 1
routing_skew: 0
activation_passes: 0
layer_floor: {base: 10.5 us, moe: 0 us}
collective: {floor: 0 us, per_doubling: 0 us, bandwidth: 90%, exchange_floor: 0 us}
sustained: {floors: 1, expert_floors: 1, link_floors: 1, expert_bandwidth: 1, bandwidth: 1, compute: 1, experts: 1, attention: 1, links: 1}
