# AMD Instinct MI300X
family: gpu
architecture: cdna3
memory: 196592 MiB
bandwidth: 5.3 TB/s
flops: {bf16: 1307 TFLOP/s, fp8: 2610 TFLOP/s, int8: 2600 TFLOP/s}
scale_up: {bandwidth: 448 GB/s, devices: 8, topology: mesh}
scale_out: {bandwidth: 50 GB/s}
host: {bandwidth: 64 GB/s}
power: 750 W
usd_per_hour: 2.2
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets and SemiAnalysisAI/InferenceX-app; the host link is recalled"
  usd_per_hour: "reported from providers' price pages of 2026-10 ($1.85 to 2.59); we take a figure within that range"
