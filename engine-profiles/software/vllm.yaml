# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 196 us
  host: 0.886 ms
  sequence: 8.36 us
  launch: 502 us
  moe_launch: 120 us
  attention_launch: 848 us
  mtp: 954 us
  frontend: 7.09 ms
  frontend_steps: 1
  tokenize: 1.29 us
  handoff: 36.2 ms
  tuned_steps: 1.74
kernel_time:
  floors: 1.12
  dense: 0.994
  experts: 0.939
  attention: 0.995
