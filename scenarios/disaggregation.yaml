# compare: colocated or disaggregated, on 16 GPUs?
name: Colocated or disaggregated on 16 H100s
model: llama-3.3-70b
quantization: {weights: fp8, kv: fp8}
pools:
  main: {hardware: h100-sxm, replicas: 4, parallel: {tp: 4}}
workload:
  rate: 8/s
  input_tokens: {lognormal: {mean: 4000, cv: 0.5}}
  output_tokens: {lognormal: {mean: 500, cv: 0.5}}
slo: {ttft: 2 s, tpot: 20 ms}
variants:
  colocated: {}
  disaggregated:
    pools:
      prefill: {role: prefill, hardware: h100-sxm, replicas: 4, parallel: {tp: 2}}
      decode: {role: decode, hardware: h100-sxm, replicas: 2, parallel: {tp: 4}}
sweep:
  workload.rate: {from: 1/s, to: 10/s, step: 1/s}
