# Written by `cargo xtask refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 162 us
  host: 0.997 ms
  sequence: 6.75 us
  launch: 487 us
  moe_launch: 373 us
  attention_launch: 652 us
  mtp: 1560 us
  frontend: 8.08 ms
  frontend_steps: 1
  tokenize: 1.84 us
  handoff: 38.7 ms
  tuned_steps: 15.8
kernel_time:
  floors: 0.985
  dense: 1.03
  experts: 1.09
  attention: 1.07
