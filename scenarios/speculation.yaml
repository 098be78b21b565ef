# compare: when does speculation stop paying?
name: EAGLE-3 against plain decoding
model: llama-3.1-8b
pools:
  main: {hardware: h100-sxm}
workload: {concurrency: 8, input_tokens: {uniform: [100, 300]}, output_tokens: {uniform: [200, 600]}}
variants:
  plain: {}
  EAGLE-3: {pools.main.speculation: {method: eagle, draft_tokens: 3}}
sweep:
  workload.concurrency: {from: 1, to: 512, factor: 2}
