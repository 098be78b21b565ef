# vLLM before its V1 engine: prompts go first and whole, and the host works between steps
base: vllm
version: "0.6"
until_version: "0.8"
source: "recalled, with no source opened"
software: vllm-v0
batching: prefill-first
chunked_prefill: false
overlap: false
prefix_cache: false
limits:
  - {from_memory: 0, max_batch_size: 256, max_batch_tokens: 8192}
