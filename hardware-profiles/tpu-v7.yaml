# Google TPU v7 (Ironwood)
family: gpu
architecture: generic
memory: 192 GiB
bandwidth: 7.37 TB/s
flops: {bf16: 2307 TFLOP/s, fp8: 4614 TFLOP/s}
scale_up: {bandwidth: 600 GB/s, devices: 9216, topology: switched}
scale_out: {bandwidth: 12.5 GB/s}
host: {bandwidth: 64 GB/s}
usd_per_hour: 12.0
estimates: [speed]
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets"
  memory: "nominal size (vendor); the driver's total was not found"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets; six torus links, taken as one switched link; network and host links are our estimates"
  usd_per_hour: "reported list price"
