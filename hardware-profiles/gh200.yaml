# NVIDIA GH200, 96 GB
family: gpu
architecture: hopper
memory: 96 GiB
bandwidth: 4.0 TB/s
flops: {bf16: 989 TFLOP/s, fp8: 1979 TFLOP/s, int8: 1979 TFLOP/s}
scale_up: {bandwidth: 450 GB/s, devices: 1, topology: switched}
scale_out: {bandwidth: 25 GB/s}
host: {bandwidth: 450 GB/s}
power: 900 W
usd_per_hour: 2.15
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets"
  memory: "nominal size (vendor); the driver's total was not found"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets and doublewordai/inference-lab; the power is the 141 GB unit's"
  usd_per_hour: "reported from providers' price pages of 2026-10 ($2.0 to 2.3); we take a figure within that range"
