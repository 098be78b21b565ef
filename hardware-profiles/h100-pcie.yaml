# NVIDIA H100 PCIe
family: gpu
architecture: hopper
memory: 81559 MiB
bandwidth: 2.0 TB/s
flops: {bf16: 756 TFLOP/s, fp8: 1513 TFLOP/s, int8: 1513 TFLOP/s}
scale_up: {bandwidth: 64 GB/s, devices: 8, topology: pcie}
scale_out: {bandwidth: 50 GB/s}
host: {bandwidth: 64 GB/s}
power: 350 W
idle_power: 54 W
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets and NVIDIA's system files in ai-dynamo/aiconfigurator"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets and NVIDIA's system files in ai-dynamo/aiconfigurator"
  idle_power: "nvidia-smi output in public files (measured)"
