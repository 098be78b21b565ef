# Mixtral 8x7B
source: "config.json of mistralai/Mixtral-8x7B-v0.1"
hidden_size: 4096
vocab_size: 32000
max_context: 32768
layers:
  - count: 32
    attention: {kind: grouped, heads: 32, kv_heads: 8, head_dim: 128}
    ffn: {kind: moe, experts: 8, active: 2, width: 14336}
