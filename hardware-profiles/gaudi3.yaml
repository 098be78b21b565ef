# Intel Gaudi 3
family: gpu
architecture: generic
memory: 128 GiB
bandwidth: 3.7 TB/s
flops: {bf16: 1677 TFLOP/s, fp8: 1677 TFLOP/s}
scale_up: {bandwidth: 525 GB/s, devices: 8, topology: mesh}
scale_out: {bandwidth: 75 GB/s}
host: {bandwidth: 64 GB/s}
power: 900 W
estimates: [speed]
sources:
  flops, bandwidth: "vendor, in stas00/ml-engineering, which collates vendor sheets, at the shipped clock"
  memory: "nominal size (vendor); the driver's total was not found"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets; 21 of 24 ports inside the node is our estimate; mesh and host link are recalled"
