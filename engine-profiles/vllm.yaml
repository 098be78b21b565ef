# vLLM V1 with asynchronous scheduling, as in the measurements that the constants are fitted to
version: "0.19"
source: "limits and rules from the source of vLLM 0.11.0; overlap and the NIXL hand-off from that of 0.36.0"
software: vllm
batching: mixed
chunked_prefill: true
overlap: true
reserve: none
prefix_cache: true
block_size: 16
memory_utilization: 90%
kv_share: 100%
runtime_memory: 1.3 GB          # with activations, this gives the KV pool logged on an RTX 4090 to within 3%
ranks_share_budget: false
limits:
  - {from_memory: 0, max_batch_size: 256, max_batch_tokens: 2048}
  - {from_memory: 70 GiB, except_architectures: [ampere], max_batch_size: 1024, max_batch_tokens: 8192}
handoff: {reserve_first: false, recompute_first_token: true, decode_prefix_cache: true}
launch:
  - vllm serve {model}
  - --tensor-parallel-size {attention_tp}
  - --pipeline-parallel-size {pp}
  - --data-parallel-size {dp}
  - "{expert_parallel}--enable-expert-parallel"
  - --max-num-seqs {rank_batch_size}
  - --max-num-batched-tokens {max_batch_tokens}
  - --max-model-len {max_context}
  - --gpu-memory-utilization {memory_utilization}
  - "{fp8_kv}--kv-cache-dtype fp8"
  - "{unchunked}--no-enable-chunked-prefill"
  - "{uncached}--no-enable-prefix-caching"
  - "{disaggregated}--kv-transfer-config '{\"kv_connector\":\"NixlConnector\",\"kv_role\":\"kv_both\"}'"
  - "{speculating}--speculative-config '{{drafter},\"num_speculative_tokens\":{drafts}}'"
launch_drafters:
  draft: '"method":"draft_model","model":"<draft checkpoint>"'
  eagle: '"method":"eagle3","model":"<draft checkpoint>"'
  mtp: '"method":"mtp"'
  ngram: '"method":"ngram"'
