# Qwen3 235B-A22B
source: "config.json of Qwen/Qwen3-235B-A22B"
hidden_size: 4096
vocab_size: 151936
max_context: 40960
layers:
  - count: 94
    attention: {kind: grouped, heads: 64, kv_heads: 4, head_dim: 128}
    ffn: {kind: moe, experts: 128, active: 8, width: 1536}
