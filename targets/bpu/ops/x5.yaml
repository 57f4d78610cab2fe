# RDK X5, from a later revision of the vendor's table.
version: 1
extends: bayes

groups:
  - ops: [Conv]
    limits: [{of: filter_size, max: 32767, source: docs}]
  - ops: [ArgMax, ArgMin]
    limits: [{of: input_channels, max: 8191, source: docs}]
