version: 1
extends: qnn-htp-v73
description: Qualcomm Hexagon HTP v79 (Snapdragon 8 Elite)
chip: {arch: v79}
soc: 69
socs:
  - {number: 69, names: [SM8750]}
  - {number: 75, names: [SXR2330P]}
arithmetic:
  fp16: {socs: [69, 75]}
