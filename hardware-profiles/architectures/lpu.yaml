source: >-
  The bandwidth share is fitted to Groq's published 8k-context speeds, the layer floor to its 128k-context Llama
  70B, and the MoE floor to Mixtral and gpt-oss-120b. The compute share is our estimate.
curves:
  default: {floor: 0 us, bandwidth: 30%, compute: 30%}
knee: 0
expert_half_width: 0
expert_padding: 0
expert_passes: 0
scan_slowdown: 1
routing_skew: 0
activation_passes: 0
layer_floor: {base: 24 us, moe: 27 us}
collective: {floor: 0 us, per_doubling: 0 us, bandwidth: 90%, exchange_floor: 0 us}
sustained: {floors: 1, expert_floors: 1, link_floors: 1, expert_bandwidth: 1, bandwidth: 1, compute: 1, experts: 1, attention: 1, links: 1}
