# NVIDIA H100 NVL, one card of a bridged pair
family: gpu
architecture: hopper
memory: 94 GiB
bandwidth: 3.9 TB/s
flops: {bf16: 835 TFLOP/s, fp8: 1670 TFLOP/s, int8: 1670 TFLOP/s}
scale_up: {bandwidth: 300 GB/s, devices: 2, topology: switched}
scale_out: {bandwidth: 25 GB/s}
host: {bandwidth: 64 GB/s}
power: 400 W
sources:
  flops, bandwidth: "reported from NVIDIA's page, halved to dense"
  memory: "nominal size (vendor); the driver's total was not found"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets; the pair is recalled, and the network card is our estimate"
