# What a GPU profile gets for the figures that it leaves out: those of an H100 node.
name: custom gpu
family: gpu
architecture: hopper
engine: vllm
splits_by_head: true
group: 1
scale_up: {bandwidth: 450 GB/s, devices: 8, topology: switched}
scale_out: {bandwidth: 400 Gb/s, latency: 7 us}   # a small put on 400G InfiniBand takes 4 to 9.5 us (reported)
host: {bandwidth: 64 GB/s, memory: 250 GB}        # 2 TB per node of 8, as doublewordai/inference-lab assumes
