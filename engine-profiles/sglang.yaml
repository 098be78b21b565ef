# SGLang: prefill first, with output space reserved at a decaying ratio
version: "1.0.1"
source: "the source of SGLang 1.0.1 and 0.5.5"
software: sglang
batching: prefill-first
chunked_prefill: true
overlap: true
reserve: decaying
prefix_cache: true
block_size: 1
memory_utilization: 88%         # leaves weights and KV about 0.83 of an H100, as its default does
kv_share: 100%
runtime_memory: 1.3 GB
ranks_share_budget: true
limits:
  - {from_memory: 0, max_batch_size: 2048, max_batch_size_speculating: 48, max_batch_tokens: 2048}
  - {from_memory: 20 GiB, max_batch_size: 2048, max_batch_size_speculating: 48, max_batch_tokens: 4096}
  - {from_memory: 60 GiB, max_batch_size: 2048, max_batch_size_speculating: 48, max_batch_tokens: 8192}
  - {from_memory: 160 GiB, max_batch_size: 4096, max_batch_size_speculating: 48, max_batch_tokens: 16384}
handoff: {reserve_first: true, recompute_first_token: false, decode_prefix_cache: false}
launch:
  - python -m sglang.launch_server --model-path {model}
  - --tp-size {tp}
  - --pp-size {pp}
  - --ep-size {ep}
  - "{dp_attention}--enable-dp-attention --dp-size {dp}"
  - --max-running-requests {max_batch_size}
  - --chunked-prefill-size {chunk_or_off}
  - --context-length {max_context}
  - "{fp8_kv}--kv-cache-dtype fp8_e4m3"
  - "{uncached}--disable-radix-cache"
  - "{disaggregated}--disaggregation-mode {role}"
