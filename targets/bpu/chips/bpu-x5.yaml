version: 1
name: bpu-x5
extends: bpu-ultra
description: D-Robotics RDK X5 (Bayes-e BPU)
chip: {march: bayes-e, largest_filter: 32767}
table: x5
