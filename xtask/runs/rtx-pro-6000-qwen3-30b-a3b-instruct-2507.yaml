# The set-up of one run by the LLMServingSim authors (casys-kaist/LLMServingSim, MIT), timed inside the engine.
model: qwen3-30b-a3b
pools:
  main:
    hardware: rtx-pro-6000
    parallel: {tp: 2, ep: 2, dp_attention: true}
    engine: {base: vllm, max_batch_size: 256, max_batch_tokens: 2048, overheads: {frontend: 0, frontend_steps: 0, tokenize: 0}}
workload: {trace: ../../../shared/measurements/runs/rtx-pro-6000-qwen3-30b-a3b-instruct-2507/requests.csv}
