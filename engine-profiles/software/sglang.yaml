# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 251 us
  host: 0.861 ms
  sequence: 7.36 us
  launch: 551 us
  moe_launch: 238 us
  attention_launch: 908 us
  mtp: 1530 us
  frontend: 7.28 ms
  frontend_steps: 1
  tokenize: 1.27 us
  handoff: 35.7 ms
  tuned_steps: 13.7
kernel_time:
  floors: 0.949
  dense: 1.04
  experts: 1.07
  attention: 1.05
