# NVIDIA B200 (HGX)
family: gpu
architecture: blackwell
memory: 183359 MiB
bandwidth: 7.7 TB/s
flops: {bf16: 2250 TFLOP/s, fp8: 4500 TFLOP/s, fp4: 9000 TFLOP/s, int8: 4500 TFLOP/s}
scale_up: {bandwidth: 900 GB/s, devices: 8, topology: switched}
scale_out: {bandwidth: 50 GB/s}
host: {bandwidth: 64 GB/s}
power: 1000 W
idle_power: 190 W
usd_per_hour: 6.0
sources:
  flops, bandwidth: "vendor, in NVIDIA's system files in ai-dynamo/aiconfigurator"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in SemiAnalysisAI/InferenceX-app and stas00/ml-engineering, which collates vendor sheets"
  idle_power: "nvidia-smi output in public files (measured)"
  usd_per_hour: "reported from providers' price pages of 2026-10 ($3.5 to 8.5); we take a figure within that range"
