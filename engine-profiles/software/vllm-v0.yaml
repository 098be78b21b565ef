# Written by `tokencast refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 191 us
  host: 1.23 ms
  sequence: 6.24 us
  launch: 491 us
  moe_launch: 203 us
  attention_launch: 978 us
  mtp: 989 us
  frontend: 7.79 ms
  frontend_steps: 1
  tokenize: 1.79 us
  handoff: 35 ms
kernel_time:
  floors: 0.422
  dense: 1.07
  experts: 1.0
  attention: 1.01
