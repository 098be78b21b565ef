# AWS Trainium2
family: gpu
architecture: generic
memory: 96 GiB
bandwidth: 2.9 TB/s
flops: {bf16: 667 TFLOP/s, fp8: 1299 TFLOP/s}
scale_up: {bandwidth: 640 GB/s, devices: 16, topology: switched}
scale_out: {bandwidth: 25 GB/s}
host: {bandwidth: 64 GB/s}
usd_per_hour: 2.235
estimates: [speed]
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets"
  memory: "nominal size (vendor); the driver's total was not found"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets; half of the two-way torus figure, and the host link, are our estimates"
  usd_per_hour: "reported capacity-block price of 2026-10"
