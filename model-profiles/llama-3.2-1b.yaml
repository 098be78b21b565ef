# Llama 3.2 1B
source: "config.json of meta-llama/Llama-3.2-1B-Instruct"
hidden_size: 2048
vocab_size: 128256
max_context: 131072
tied_embeddings: true
layers:
  - count: 16
    attention: {kind: grouped, heads: 32, kv_heads: 8, head_dim: 64}
    ffn: {kind: dense, width: 8192}
