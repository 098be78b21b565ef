# Qwen3 32B
source: "config.json of Qwen/Qwen3-32B"
hidden_size: 5120
vocab_size: 151936
max_context: 40960
layers:
  - count: 64
    attention: {kind: grouped, heads: 64, kv_heads: 8, head_dim: 128}
    ffn: {kind: dense, width: 25600}
