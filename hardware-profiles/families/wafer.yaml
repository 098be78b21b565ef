# A wafer on which each layer has its own region. Defaults are Cerebras WSE-3's.
name: custom wafer
family: wafer
architecture: wafer
engine: dataflow
splits_by_head: false
group: 1
pipeline: {chunk: 1, hop: 5 us, regions: true}    # hop: Hot Chips 2024; this chunk gives WaferLLM's prefill efficiency, under 10%
scale_up: {bandwidth: 150 GB/s, devices: 1, topology: switched}
scale_out: {bandwidth: 150 GB/s, latency: 5 us}
host: {bandwidth: 150 GB/s, memory: 1 TB}         # the size is our estimate
estimates: [load, speed]
