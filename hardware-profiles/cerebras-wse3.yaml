# Cerebras WSE-3 (CS-3)
family: wafer
memory: 44 GB
bandwidth: 21 PB/s
flops: {bf16: 15600 TFLOP/s}
power: 24 kW
usd_per_hour: 100
estimates: [price, load]
sources:
  memory, bandwidth, links, power: "vendor, reported from Hot Chips 2024"
  flops: "dense, reported from SemiAnalysis, 2026-05; the vendor's 125 PFLOP/s is sparse"
  usd_per_hour: "our estimate: an unverified sale price of $2M to $3M over three years, plus power"
