# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 212 us
  host: 0.461 ms
  sequence: 6.84 us
  launch: 532 us
  moe_launch: 195 us
  attention_launch: 848 us
  mtp: 954 us
  frontend: 6.98 ms
  frontend_steps: 1
  tokenize: 1.24 us
  handoff: 36.2 ms
  tuned_steps: 17.2
kernel_time:
  floors: 1.01
  dense: 1.1
  experts: 1.0
  attention: 1.0
