# NVIDIA GB200 NVL72, one GPU
family: gpu
architecture: blackwell
memory: 189471 MiB
bandwidth: 8.0 TB/s
flops: {bf16: 2500 TFLOP/s, fp8: 5000 TFLOP/s, fp4: 10000 TFLOP/s, int8: 5000 TFLOP/s}
scale_up: {bandwidth: 900 GB/s, devices: 72, topology: switched}
scale_out: {bandwidth: 100 GB/s}
host: {bandwidth: 450 GB/s}
power: 1200 W
usd_per_hour: 9.3
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets and NVIDIA's system files in ai-dynamo/aiconfigurator"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets and NVIDIA's system files in ai-dynamo/aiconfigurator"
  usd_per_hour: "reported from providers' price pages of 2026-10 ($8.0 to 10.6); we take a figure within that range"
