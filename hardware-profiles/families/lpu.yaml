# SRAM chips in a deep pipeline of small tensor-parallel groups. Defaults are Groq LPU v1's.
name: custom lpu
family: lpu
architecture: lpu
engine: dataflow
splits_by_head: false
group: 8
weights: fp8
pipeline: {chunk: 4, hop: 0 us}                   # hops are within the layer floor; the chunk is our estimate
scale_up: {bandwidth: 118 GB/s, devices: 4096, topology: switched}
scale_out: {bandwidth: 25 Gb/s, latency: 7 us}    # our estimate: 200 Gb/s per node of 8
host: {bandwidth: 4 GB/s, memory: 125 GB}         # 1 TB per 8 chips, over PCIe 4 x16
estimates: [load, speed]
