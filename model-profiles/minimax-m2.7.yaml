# MiniMax M2.7
source: "config.json of MiniMaxAI/MiniMax-M2.7"
hidden_size: 3072
vocab_size: 200064
max_context: 204800
quantization: {weights: fp8}
layers:
  - count: 62
    attention: {kind: grouped, heads: 48, kv_heads: 8, head_dim: 128}
    ffn: {kind: moe, experts: 256, active: 8, width: 1536}
