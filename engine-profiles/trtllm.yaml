# TensorRT-LLM with its default policy, guaranteed no-evict
version: "1.2"
source: "capacityScheduler.cpp and the scheduler and KV cache pages of NVIDIA/TensorRT-LLM; the block size, the batch size and chunking being off are not confirmed in its source"
software: trtllm
batching: mixed
chunked_prefill: false
overlap: true
reserve: full
prefix_cache: true
block_size: 32
memory_utilization: 100%
kv_share: 90%
runtime_memory: 1.3 GB
ranks_share_budget: false
limits:
  - {from_memory: 0, max_batch_size: 2048, max_batch_tokens: 8192}
handoff: {reserve_first: false, recompute_first_token: false, decode_prefix_cache: false}
launch:
  - trtllm-serve {model}
  - --tp_size {tp}
  - --pp_size {pp}
  - --ep_size {ep}
  - --max_batch_size {rank_batch_size}
  - --max_num_tokens {max_batch_tokens}
  - --max_seq_len {max_context}
  - --kv_cache_free_gpu_memory_fraction {kv_share}
  - "{chunked}--enable_chunked_prefill"
  - "{fp8_kv}--kv_cache_dtype fp8"
  - "{dp_attention}--enable_attention_dp"
  - "{speculating}--extra_llm_api_options <a file with speculative_config: {decoding_type: {drafter}, max_draft_len: {drafts}}>"
launch_drafters: {draft: DraftTarget, eagle: Eagle, mtp: MTP, ngram: NGram}
