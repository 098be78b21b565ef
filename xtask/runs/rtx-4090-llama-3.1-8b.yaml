# The set-up of one run by the LLMServingSim authors (casys-kaist/LLMServingSim, MIT), timed inside the engine.
model: llama-3.1-8b
pools:
  main:
    hardware: rtx-4090
    parallel: {tp: 1}
    engine: {base: vllm, kv_tokens: 41408, max_batch_size: 256, max_batch_tokens: 2048, overheads: {frontend: 0, frontend_steps: 0, tokenize: 0}}
workload: {trace: ../../../shared/measurements/runs/rtx-4090-llama-3.1-8b/requests.csv}
