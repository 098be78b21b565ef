# Llama 3.1 8B
source: "config.json of meta-llama/Llama-3.1-8B"
hidden_size: 4096
vocab_size: 128256
max_context: 131072
layers:
  - count: 32
    attention: {kind: grouped, heads: 32, kv_heads: 8, head_dim: 128}
    ffn: {kind: dense, width: 14336}
