# NVIDIA B300 (HGX)
family: gpu
architecture: blackwell
memory: 275040 MiB
bandwidth: 7.75 TB/s
flops: {bf16: 2250 TFLOP/s, fp8: 4500 TFLOP/s, fp4: 14000 TFLOP/s, int8: 153 TFLOP/s}
scale_up: {bandwidth: 900 GB/s, devices: 8, topology: switched}
scale_out: {bandwidth: 100 GB/s}
host: {bandwidth: 128 GB/s}
power: 1100 W
usd_per_hour: 7.9
sources:
  flops, bandwidth: "vendor, in NVIDIA's system files in ai-dynamo/aiconfigurator"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in NVIDIA's system files in ai-dynamo/aiconfigurator"
  usd_per_hour: "reported from providers' price pages of 2026-10 ($7.9 to 9.9); we take a figure within that range"
