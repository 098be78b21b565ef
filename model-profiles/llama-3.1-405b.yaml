# Llama 3.1 405B
source: "config.json of meta-llama/Llama-3.1-405B"
hidden_size: 16384
vocab_size: 128256
max_context: 131072
layers:
  - count: 126
    attention: {kind: grouped, heads: 128, kv_heads: 8, head_dim: 128}
    ffn: {kind: dense, width: 53248}
