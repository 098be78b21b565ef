# NVIDIA GeForce RTX 4090
family: gpu
architecture: rtx
memory: 24564 MiB
bandwidth: 1.008 TB/s
flops: {bf16: 165 TFLOP/s, fp8: 330 TFLOP/s, int8: 661 TFLOP/s}
scale_up: {bandwidth: 32 GB/s, devices: 8, topology: pcie}
scale_out: {bandwidth: 12.5 GB/s}
host: {bandwidth: 32 GB/s}
power: 450 W
usd_per_hour: 0.6
sources:
  flops, bandwidth: "reported from the Ada white paper, with 32-bit accumulation"
  memory: "total shown by the driver (measured)"
  links, power: "recalled, with no source opened; the network card is our estimate"
  usd_per_hour: "reported from providers' price pages of 2026-10 ($0.34 to 0.89); we take a figure within that range"
