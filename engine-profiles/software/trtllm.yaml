# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 172 us
  host: 1.04 ms
  sequence: 4.14 us
  launch: 666 us
  moe_launch: 144 us
  attention_launch: 1140 us
  mtp: 709 us
  frontend: 7.36 ms
  frontend_steps: 1
  tokenize: 1.76 us
  handoff: 33.1 ms
kernel_time:
  floors: 0.384
  dense: 0.869
  experts: 1.02
  attention: 1.01
