# NVIDIA RTX PRO 6000 Blackwell, Server Edition
family: gpu
architecture: rtx
memory: 97887 MiB
bandwidth: 1.597 TB/s
flops: {bf16: 468 TFLOP/s, fp8: 936 TFLOP/s, fp4: 1871 TFLOP/s, int8: 936 TFLOP/s}
scale_up: {bandwidth: 64 GB/s, devices: 8, topology: pcie}
scale_out: {bandwidth: 25 GB/s}
host: {bandwidth: 64 GB/s}
power: 600 W
idle_power: 35 W
usd_per_hour: 2.1
sources:
  flops, bandwidth: "FLOP/s in NVIDIA's system files in ai-dynamo/aiconfigurator, at the observed clock; bandwidth reported from NVIDIA's page"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in NVIDIA's system files in ai-dynamo/aiconfigurator; the network card is our estimate"
  idle_power: "a setting in casys-kaist/LLMServingSim"
  usd_per_hour: "reported from providers' price pages of 2026-10 ($1.7 to 2.5); we take a figure within that range"
