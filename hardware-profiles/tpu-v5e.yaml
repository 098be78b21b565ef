# Google TPU v5e
family: gpu
architecture: generic
memory: 16 GiB
bandwidth: 0.82 TB/s
flops: {bf16: 197 TFLOP/s, int8: 394 TFLOP/s}
scale_up: {bandwidth: 180 GB/s, devices: 256, topology: switched}
scale_out: {bandwidth: 3.125 GB/s}
host: {bandwidth: 15 GB/s}
usd_per_hour: 1.2
estimates: [speed]
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets and jax-ml/scaling-book"
  memory: "nominal size (vendor); the driver's total was not found"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets and jax-ml/scaling-book; four torus links, taken as one switched link; power is not published"
  usd_per_hour: "reported, late 2026"
