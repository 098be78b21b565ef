# Llama 3.3 70B
source: "config.json of meta-llama/Llama-3.1-70B-Instruct, which has the same shape"
hidden_size: 8192
vocab_size: 128256
max_context: 131072
layers:
  - count: 80
    attention: {kind: grouped, heads: 64, kv_heads: 8, head_dim: 128}
    ffn: {kind: dense, width: 28672}
