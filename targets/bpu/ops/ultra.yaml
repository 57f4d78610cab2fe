# RDK Ultra.
version: 1
extends: bayes

groups:
  - ops: [Conv]
    limits: [{of: filter_size, max: 65535, source: docs}]
  - ops: [ArgMax, ArgMin]
    limits: [{of: input_channels, max: 64}]
