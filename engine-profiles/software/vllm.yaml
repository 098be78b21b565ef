# Written by `cargo xtask refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 173 us
  host: 1.1 ms
  sequence: 8.3 us
  launch: 460 us
  moe_launch: 156 us
  attention_launch: 589 us
  mtp: 794 us
  frontend: 8.11 ms
  frontend_steps: 1
  tokenize: 1.75 us
  handoff: 39.6 ms
  tuned_steps: 1.26
kernel_time:
  floors: 1.12
  dense: 1.02
  experts: 0.961
  attention: 0.995
