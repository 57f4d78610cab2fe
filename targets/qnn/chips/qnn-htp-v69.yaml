version: 1
extends: qnn-htp-v68
description: Qualcomm Hexagon HTP v69 (Snapdragon 8 Gen 1)
chip: {arch: v69}
soc: 36
socs:
  - {number: 36, names: [SM8450]}
  - {number: 41, names: [SM7450]}
  - {number: 42, names: [SM8475]}
  - {number: 53, names: [SXR2230P]}
  - {number: 54, names: [SM7475]}
arithmetic:
  fp16: {socs: [36, 41, 42, 53]}
