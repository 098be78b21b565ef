# Qwen3 30B-A3B
source: "config.json of Qwen/Qwen3-30B-A3B"
hidden_size: 2048
vocab_size: 151936
max_context: 40960
layers:
  - count: 48
    attention: {kind: grouped, heads: 32, kv_heads: 4, head_dim: 128}
    ffn: {kind: moe, experts: 128, active: 8, width: 768}
