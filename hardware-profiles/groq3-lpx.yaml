# NVIDIA Groq 3 (LP30), one chip of an LPX rack
family: lpu
memory: 500 MB
bandwidth: 150 TB/s
flops: {fp8: 1200 TFLOP/s}
scale_up: {bandwidth: 1250 GB/s}
host: {memory: 47 GB}
estimates: [load, speed]
sources:
  memory, bandwidth, flops, links: "vendor, reported from NVIDIA's Groq 3 LPX posts of 2026"
  kernels: "LPU v1's; no published figure calibrates this chip"
