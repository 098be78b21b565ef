# NVIDIA A100 PCIe, 80 GB
family: gpu
architecture: ampere
memory: 81920 MiB
bandwidth: 1.935 TB/s
flops: {bf16: 312 TFLOP/s, int8: 624 TFLOP/s}
scale_up: {bandwidth: 32 GB/s, devices: 8, topology: pcie}
scale_out: {bandwidth: 12.5 GB/s}
host: {bandwidth: 32 GB/s}
power: 300 W
sources:
  flops, bandwidth: "vendor, in NVIDIA's system files in ai-dynamo/aiconfigurator"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in NVIDIA's system files in ai-dynamo/aiconfigurator; the network card is our estimate"
