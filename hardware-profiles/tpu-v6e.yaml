# Google TPU v6e
family: gpu
architecture: generic
memory: 32 GiB
bandwidth: 1.6 TB/s
flops: {bf16: 918 TFLOP/s, fp8: 918 TFLOP/s, int8: 1836 TFLOP/s}
scale_up: {bandwidth: 360 GB/s, devices: 256, topology: switched}
scale_out: {bandwidth: 3.125 GB/s}
host: {bandwidth: 32 GB/s}
usd_per_hour: 2.7
estimates: [speed]
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets and jax-ml/scaling-book"
  memory: "nominal size (vendor); the driver's total was not found"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets and jax-ml/scaling-book; four torus links, taken as one switched link; power is not published"
  usd_per_hour: "reported, late 2026"
