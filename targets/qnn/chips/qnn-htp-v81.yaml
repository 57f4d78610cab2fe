version: 1
extends: qnn-htp-v73
description: Qualcomm Hexagon HTP v81 (Snapdragon 8 Elite Gen 5)
chip: {arch: v81}
soc: 87
socs:
  - {number: 87, names: [SM8850]}
  - {number: 88}
  - {number: 95, names: [SAR2230P]}
  - {number: 96, names: [SW6100]}
  - {number: 97, names: [SM8845]}
arithmetic:
  fp16: {socs: [87, 88, 97]}
  # The revision history ends at SDK 2.39 without it.
  bf16: {socs: [88], since_sdk: "2.40", alone: true}
precisions: {bf16: bf16}
