# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 176 us
  host: 0.861 ms
  sequence: 4.62 us
  launch: 658 us
  moe_launch: 127 us
  attention_launch: 1000 us
  mtp: 694 us
  frontend: 6.17 ms
  frontend_steps: 1
  tokenize: 1.09 us
  handoff: 33.8 ms
  tuned_steps: 4.41
kernel_time:
  floors: 0.87
  dense: 0.869
  experts: 1.04
  attention: 1.01
