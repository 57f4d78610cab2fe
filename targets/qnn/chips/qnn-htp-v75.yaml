version: 1
extends: qnn-htp-v73
description: Qualcomm Hexagon HTP v75 (Snapdragon 8 Gen 3)
chip: {arch: v75}
soc: 57
socs:
  - {number: 57, names: [SM8650]}
  - {number: 82, names: [QCS8300, QCS8275]}
  - {number: 90, names: [QCS8625]}
arithmetic:
  fp16: {socs: [57, 82, 90]}
