# Cerebras WSE-2 (CS-2)
family: wafer
memory: 40 GB
bandwidth: 20 PB/s
flops: {bf16: 7500 TFLOP/s}
power: 17.5 kW
estimates: [load]
sources:
  memory, bandwidth, links, power: "vendor, reported"
  flops: "recalled, with no source opened"
