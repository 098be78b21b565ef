# NVIDIA A100 SXM, 80 GB
family: gpu
architecture: ampere
memory: 81920 MiB
bandwidth: 2.039 TB/s
flops: {bf16: 312 TFLOP/s, int8: 624 TFLOP/s}
scale_up: {bandwidth: 300 GB/s, devices: 8, topology: switched}
scale_out: {bandwidth: 25 GB/s}
host: {bandwidth: 32 GB/s}
power: 400 W
usd_per_hour: 2.1
sources:
  flops, bandwidth: "vendor, in NVIDIA's system files in ai-dynamo/aiconfigurator"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets and NVIDIA's system files in ai-dynamo/aiconfigurator"
  usd_per_hour: "reported from providers' price pages of 2026-10 ($1.4 to 2.8); we take a figure within that range"
