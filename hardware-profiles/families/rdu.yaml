# An HBM machine with fused kernels and very little overhead. Defaults are SambaNova SN40L's.
name: custom rdu
family: rdu
architecture: rdu
engine: dataflow
splits_by_head: false
group: 16
scale_up: {bandwidth: 700 GB/s, devices: 16, topology: switched}   # not published for SN40L; this is SN50's
scale_out: {bandwidth: 400 Gb/s, latency: 7 us}                    # likewise
host: {bandwidth: 100 GB/s, memory: 768 GB}
estimates: [load, speed]
