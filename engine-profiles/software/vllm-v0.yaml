# Written by `cargo xtask refit`; docs/accuracy.md has the method. Edits here are lost at the next fit.
overheads:
  draft: 250 us
  step: 162 us
  host: 0.852 ms
  sequence: 5.41 us
  launch: 489 us
  moe_launch: 317 us
  attention_launch: 589 us
  mtp: 794 us
  frontend: 8.05 ms
  frontend_steps: 1
  tokenize: 1.62 us
  handoff: 39.6 ms
  tuned_steps: 19.2
kernel_time:
  floors: 1.03
  dense: 1.13
  experts: 1.0
  attention: 0.997
