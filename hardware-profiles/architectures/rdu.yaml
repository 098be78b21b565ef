source: >-
  The bandwidth share is reported from SambaNova's papers. The layer floor is fitted to Llama 3.1 8B at 1,042
  tokens/s, the MoE floor to MiniMax M2.7 at 428, and the latent floor to DeepSeek R1 at 198. The compute share is
  fitted to Argonne's batches of 16, and that of experts to MiniMax M2.7's TTFT of 690 ms on 10,000 tokens.
curves:
  default: {floor: 0 us, bandwidth: 90%, compute: 15%}
  experts16: &experts {floor: 0 us, bandwidth: 90%, compute: 3%}
  experts8: *experts
  experts_weight_only: *experts
knee: 0
expert_half_width: 0
expert_padding: 0
expert_passes: 0
scan_slowdown: 1
routing_skew: 0
activation_passes: 0
layer_floor: {base: 9.5 us, moe: 21 us, latent: 26 us}
collective: {floor: 0 us, per_doubling: 0 us, bandwidth: 90%, exchange_floor: 0 us}
sustained: {floors: 1, expert_floors: 1, link_floors: 1, expert_bandwidth: 1, bandwidth: 1, compute: 1, experts: 1, attention: 1, links: 1}
