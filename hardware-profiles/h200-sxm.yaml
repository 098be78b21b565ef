# NVIDIA H200 SXM
family: gpu
architecture: hopper
memory: 143771 MiB
bandwidth: 4.8 TB/s
flops: {bf16: 989 TFLOP/s, fp8: 1979 TFLOP/s, int8: 1979 TFLOP/s}
scale_up: {bandwidth: 450 GB/s, devices: 8, topology: switched}
scale_out: {bandwidth: 50 GB/s}
host: {bandwidth: 64 GB/s}
power: 700 W
idle_power: 100 W
usd_per_hour: 4.0
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets and NVIDIA's system files in ai-dynamo/aiconfigurator"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets and NVIDIA's system files in ai-dynamo/aiconfigurator"
  idle_power: "nvidia-smi output in public files (measured)"
  usd_per_hour: "reported from providers' price pages of 2026-10 ($3.0 to 5.4); we take a figure within that range"
