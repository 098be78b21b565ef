# NVIDIA A10G
family: gpu
architecture: ampere
memory: 23028 MiB
bandwidth: 0.6 TB/s
flops: {bf16: 70 TFLOP/s, int8: 140 TFLOP/s}
scale_up: {bandwidth: 32 GB/s, devices: 8, topology: pcie}
scale_out: {bandwidth: 12.5 GB/s}
host: {bandwidth: 32 GB/s}
power: 300 W
usd_per_hour: 1.1
sources:
  flops, bandwidth: "bandwidth from baseten.co/blog/nvidia-a10-vs-a10g-for-ml-model-inference; FLOP/s recalled"
  memory: "total shown by the driver (measured)"
  links, power: "recalled, with no source opened; the network card is our estimate"
  usd_per_hour: "reported from modal.com/pricing of 2026-09"
