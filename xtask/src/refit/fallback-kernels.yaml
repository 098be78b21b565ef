# Rows of the kernel tables that are left out, because they timed a fallback and not the kernel that serving uses.
latent_attention:
  # These take five times as long as the rows with 16-bit KV.
  - {architecture: hopper, engine: sglang, kv_dtype: fp8}
