# DeepSeek R1, and V3
source: "config.json of deepseek-ai/DeepSeek-R1"
hidden_size: 7168
vocab_size: 129280
max_context: 163840
quantization: {weights: fp8}
layers:
  - count: 3
    attention: &latent {kind: latent, heads: 128, q_rank: 1536, kv_rank: 512, nope_dim: 128, rope_dim: 64, v_dim: 128}
    ffn: {kind: dense, width: 18432}
  - count: 58
    attention: *latent
    ffn: {kind: moe, experts: 256, active: 8, width: 2048, shared_width: 2048}
