# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 175 us
  host: 1.05 ms
  sequence: 6.79 us
  launch: 527 us
  moe_launch: 139 us
  attention_launch: 978 us
  mtp: 989 us
  frontend: 7.77 ms
  frontend_steps: 1
  tokenize: 1.96 us
  handoff: 35 ms
kernel_time:
  floors: 0.48
  dense: 1.04
  experts: 0.933
  attention: 0.973
