# AMD Instinct MI355X
family: gpu
architecture: cdna4
memory: 288 GiB
bandwidth: 8.0 TB/s
flops: {bf16: 2500 TFLOP/s, fp8: 5000 TFLOP/s, fp4: 10100 TFLOP/s, int8: 5000 TFLOP/s}
scale_up: {bandwidth: 535 GB/s, devices: 8, topology: mesh}
scale_out: {bandwidth: 50 GB/s}
host: {bandwidth: 64 GB/s}
power: 1400 W
usd_per_hour: 4.3
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets and SemiAnalysisAI/InferenceX-app"
  memory: "nominal size (vendor); the driver's total was not found"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets and SemiAnalysisAI/InferenceX-app; the host link is recalled"
  usd_per_hour: "reported from providers' price pages of 2026-10 ($2.59 to 5.99); we take a figure within that range"
