# vLLM with larger blocks, and all the memory that it measures as free
base: vllm
version: "0.36.0"
source: "the source of vLLM 0.36.0"
block_size: 64
memory_utilization: 99%         # 1.0 of what is free at start-up
limits:
  - {from_memory: 0, max_batch_size: 256, max_batch_tokens: 2048}
  - {from_memory: 70 GiB, except_architectures: [ampere], max_batch_size: 1024, max_batch_tokens: 8192}
  - {from_memory: 160 GiB, max_batch_size: 1024, max_batch_tokens: 16384}
