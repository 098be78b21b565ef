# `shared` and `own` are standard deviations of the logarithm: of the value that all profiles share, and of each
# profile's deviation from it. src/profile/kernels.rs and engine.rs say what each constant means.
architectures:
  profiles: [ampere, hopper, blackwell, rtx, cdna3, cdna4]
  constants:
    - {key: layer_floor.base, prior: 20 us, shared: 0.23, own: 0.2}
    - {key: layer_floor.moe, prior: 8 us, shared: 0.23, own: 0.4}
    - {key: layer_floor.latent, prior: 20 us, shared: 0.23, own: 0.5}
    - {key: layer_floor.sparse, prior: 50 us, shared: 0.27, own: 0.05}
    - {key: layer_floor.recurrent, prior: 25 us, shared: 0.27, own: 0.05}
    - {key: activation_passes, prior: 14, shared: 0.18, own: 0.1}
    - {key: routing_skew, prior: 1.0, shared: 0.23, own: 0.01}
    - {key: collective.exchange_floor, prior: 15 us, shared: 0.23, own: 0.25}
    - {key: collective.network_floor, prior: 30 us, shared: 0.27, own: 0.05}
    - {key: sustained.floors, prior: 1.5, shared: 0.16, own: 0.1}
    - {key: sustained.expert_floors, prior: 1.5, shared: 0.16, own: 0.2}
    - {key: sustained.link_floors, prior: 1, shared: 0.11, own: 0.2}
    - {key: sustained.expert_bandwidth, prior: 1, shared: 0.05, own: 0.07}
    - {key: sustained.bandwidth, prior: 1, shared: 0.04, own: 0.05}
    - {key: sustained.compute, prior: 1, shared: 0.07, own: 0.08}
    - {key: sustained.experts, prior: 1, shared: 0.11, own: 0.15}
    - {key: sustained.attention, prior: 1, shared: 0.07, own: 0.1}
    - {key: sustained.links, prior: 1, shared: 0.07, own: 0.1}
engines:
  profiles: [vllm, vllm-v0, sglang, trtllm]
  constants:
    - {key: overheads.step, prior: 200 us, shared: 0.27, own: 0.4}
    - {key: overheads.host, prior: 1 ms, shared: 0.14, own: 0.6}
    - {key: overheads.sequence, prior: 5 us, shared: 0.27, own: 0.6}
    - {key: overheads.launch, prior: 450 us, shared: 0.09, own: 0.15}
    - {key: overheads.moe_launch, prior: 400 us, shared: 0.27, own: 0.6}
    - {key: overheads.attention_launch, prior: 500 us, shared: 0.27, own: 0.4}
    - {key: overheads.mtp, prior: 600 us, shared: 0.32, own: 0.4}
    - {key: overheads.frontend, prior: 8 ms, shared: 0.14, own: 0.2}
    - {key: overheads.tuned_steps, prior: 2, shared: 0.27, own: 1.0}
    - {key: overheads.tokenize, prior: 1.5 us, shared: 0.23, own: 0.3}
    - {key: overheads.handoff, prior: 50 ms, shared: 0.27, own: 0.3}
    - {key: kernel_time.floors, prior: 1, shared: 0.01, own: 0.1}
    - {key: kernel_time.dense, prior: 1, shared: 0.01, own: 0.08}
    - {key: kernel_time.experts, prior: 1, shared: 0.01, own: 0.12}
    - {key: kernel_time.attention, prior: 1, shared: 0.01, own: 0.1}
