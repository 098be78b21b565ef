# NVIDIA GB300 NVL72, one GPU
family: gpu
architecture: blackwell
memory: 284208 MiB
bandwidth: 8.0 TB/s
flops: {bf16: 2500 TFLOP/s, fp8: 5000 TFLOP/s, fp4: 15000 TFLOP/s, int8: 165 TFLOP/s}
scale_up: {bandwidth: 900 GB/s, devices: 72, topology: switched}
scale_out: {bandwidth: 100 GB/s}
host: {bandwidth: 450 GB/s}
power: 1400 W
usd_per_hour: 12
estimates: [price]
sources:
  flops, bandwidth: "vendor, in NVIDIA's system files in ai-dynamo/aiconfigurator and SemiAnalysisAI/InferenceX-app"
  memory: "total shown by the driver (measured)"
  links, power: "vendor, in stas00/ml-engineering, which collates vendor sheets and NVIDIA's system files in ai-dynamo/aiconfigurator"
  usd_per_hour: "our estimate: no list price was found, so this is GB200's times the ratio of B300 to B200"
