# Groq LPU v1
family: lpu
memory: 230 MB
bandwidth: 18.4 TB/s
flops: {bf16: 188 TFLOP/s, fp8: 750 TFLOP/s, int8: 750 TFLOP/s}
power: 215 W
usd_per_hour: 0.25
estimates: [price, load]
sources:
  memory, bandwidth, links: "vendor, reported from Groq's SHIP paper (MLSys 2026); the datasheet claims 80 TB/s"
  flops, power: "vendor, reported at techpowerup.com; fp8 stands for the chip's own 8-bit format, at the int8 rate"
  usd_per_hour: "our estimate: a reported $35,000 server of 8 over three years, plus half for hosting"
