# NVIDIA L40S
family: gpu
architecture: rtx
memory: 46068 MiB
bandwidth: 0.864 TB/s
flops: {bf16: 362 TFLOP/s, fp8: 733 TFLOP/s, int8: 733 TFLOP/s}
scale_up: {bandwidth: 32 GB/s, devices: 8, topology: pcie}
scale_out: {bandwidth: 12.5 GB/s}
host: {bandwidth: 32 GB/s}
power: 350 W
usd_per_hour: 1.25
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets and NVIDIA's system files in ai-dynamo/aiconfigurator"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in NVIDIA's system files in ai-dynamo/aiconfigurator; the network card is our estimate"
  usd_per_hour: "reported from providers' price pages of 2026-10 ($0.8 to 1.7); we take a figure within that range"
