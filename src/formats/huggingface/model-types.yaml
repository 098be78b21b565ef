# The `model_type`s that can be read. Each lists what its class in `transformers` assumes when the config is silent.
llama: {}
llama4_text: &llama4 {n_shared_experts: 1, nope_layer_interval: 4, head_dim: 128}
llama4: *llama4
mistral: {}
ministral: {}
ministral3: {}
mixtral: {}
phi3: {}
phimoe: {}
granite: {}
granitemoe: {}
olmo2: {}
olmo3: {}
olmoe: {}
seed_oss: {}
qwen2: &qwen {use_sliding_window: false}
qwen2_moe: *qwen
qwen2_vl: *qwen
qwen2_5_vl: *qwen
qwen2_5_vl_text: *qwen
qwen3: &qwen3 {use_sliding_window: false, head_dim: 128}
qwen3_moe: *qwen
qwen3_vl_text: *qwen3
qwen3_vl_moe_text: *qwen
qwen3_next: &next {attn_output_gate: true, full_attention_interval: 4}
qwen3_5_text: *next
qwen3_5_moe_text: *next
deepseek: {}
deepseek_v2: {}
deepseek_v3: {}
deepseek_v32: {}
kimi_k2: {}
glm: {}
glm4: {}
glm4_moe: {}
glm4_moe_lite: {}
glm_moe_dsa: {}
gpt_oss: {sliding_window_pattern: 2}
minimax_m2: {}
gemma: {tie_word_embeddings: true, head_dim: 256}
gemma2: {tie_word_embeddings: true, head_dim: 256, sliding_window: 4096, sliding_window_pattern: 2}
gemma3_text:
  tie_word_embeddings: true
  vocab_size: 262208
  num_attention_heads: 8
  num_key_value_heads: 4
  head_dim: 256
  max_position_embeddings: 131072
  sliding_window: 4096
  sliding_window_pattern: 6
gemma4_text: {tie_word_embeddings: true, sliding_window_pattern: 6}
nemotron: {gated_ffn: false}
nemotron_h: {gated_ffn: false}
