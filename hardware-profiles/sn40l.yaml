# SambaNova SN40L
family: rdu
memory: 64 GiB
bandwidth: 1.6 TB/s
flops: {bf16: 638 TFLOP/s}
power: 625 W
usd_per_hour: 2.5
estimates: [price, load]
sources:
  memory, bandwidth, flops: "vendor, reported from arXiv 2405.07518 and Hot Chips 2024; no fp8 arithmetic is documented"
  power: "vendor: 10 kW on average per rack of 16"
  usd_per_hour: "our assumption, near an H100's; no price was found"
