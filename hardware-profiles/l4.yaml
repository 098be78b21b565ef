# NVIDIA L4
family: gpu
architecture: rtx
memory: 23034 MiB
bandwidth: 0.3 TB/s
flops: {bf16: 121 TFLOP/s, fp8: 242 TFLOP/s, int8: 242 TFLOP/s}
scale_up: {bandwidth: 32 GB/s, devices: 8, topology: pcie}
scale_out: {bandwidth: 12.5 GB/s}
host: {bandwidth: 32 GB/s}
power: 72 W
usd_per_hour: 0.8
sources:
  flops, bandwidth: "vendor, in NVIDIA's system files in ai-dynamo/aiconfigurator"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in NVIDIA's system files in ai-dynamo/aiconfigurator; the network card is our estimate"
  usd_per_hour: "reported from modal.com/pricing of 2026-09"
