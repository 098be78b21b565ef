overheads: {}
kernel_time: {floors: 1, dense: 1, experts: 1, attention: 1}
