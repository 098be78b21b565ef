# SambaNova SN50
family: rdu
memory: 64 GiB
bandwidth: 1.84 TB/s
flops: {bf16: 1600 TFLOP/s, fp8: 3200 TFLOP/s}
scale_up: {bandwidth: 700 GB/s, devices: 256}
power: 1100 W
estimates: [load, speed]
sources:
  memory, bandwidth, flops, links: "vendor, reported from Hot Chips 2026"
  power: "vendor: 15 to 20 kW per rack of 16"
  kernels: "SN40L's; no published figure calibrates this chip"
