# The compiled runtimes of LPU, RDU and wafer-scale systems, where no host takes part in a step
version: "generic"
source: "our reading of Groq's SHIP paper and of SambaNova's and Cerebras's Hot Chips talks"
software: dataflow
batching: mixed
chunked_prefill: true
overlap: false
reserve: full
prefix_cache: true
block_size: 16
memory_utilization: 98%
kv_share: 100%
runtime_memory: 0
ranks_share_budget: false
limits:
  - {from_memory: 0, max_batch_size: 1024, max_batch_tokens: 8192}
handoff: {reserve_first: false, recompute_first_token: false, decode_prefix_cache: false}
