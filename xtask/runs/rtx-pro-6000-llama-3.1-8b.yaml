# The set-up of one run by the LLMServingSim authors (casys-kaist/LLMServingSim, MIT), timed inside the engine.
model: llama-3.1-8b
pools:
  main:
    hardware: rtx-pro-6000
    parallel: {tp: 1}
    engine: {base: vllm, max_batch_size: 128, max_batch_tokens: 2048, overheads: {frontend: 0, frontend_steps: 0, tokenize: 0}}
workload: {trace: ../../../shared/measurements/runs/rtx-pro-6000-llama-3.1-8b/requests.csv}
