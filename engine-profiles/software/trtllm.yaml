# Written by `cargo xtask refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 159 us
  host: 0.997 ms
  sequence: 4.24 us
  launch: 607 us
  moe_launch: 173 us
  attention_launch: 760 us
  mtp: 626 us
  frontend: 8.02 ms
  frontend_steps: 1
  tokenize: 1.48 us
  handoff: 30.3 ms
  tuned_steps: 5.3
kernel_time:
  floors: 0.876
  dense: 0.846
  experts: 1.06
  attention: 1.05
