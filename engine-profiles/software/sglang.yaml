# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 159 us
  host: 1.04 ms
  sequence: 4.14 us
  launch: 546 us
  moe_launch: 212 us
  attention_launch: 1130 us
  mtp: 1630 us
  frontend: 8.1 ms
  frontend_steps: 1
  tokenize: 1.76 us
  handoff: 33.8 ms
kernel_time:
  floors: 0.431
  dense: 1.03
  experts: 1.06
  attention: 1.05
