# Llama 4 Maverick; its attention in chunks of 8,192 is taken as a sliding window
source: "config.json of meta-llama/Llama-4-Maverick-17B-128E-Instruct"
hidden_size: 5120
vocab_size: 202048
max_context: 1048576
layers:
  - count: 24
    attention: &local {kind: grouped, heads: 40, kv_heads: 8, head_dim: 128, window: 8192}
    ffn: {kind: dense, width: 16384}
  - count: 12
    attention: *local
    ffn: &moe {kind: moe, experts: 128, active: 1, width: 8192, shared_width: 8192}
  - count: 12
    attention: {kind: grouped, heads: 40, kv_heads: 8, head_dim: 128}
    ffn: *moe
