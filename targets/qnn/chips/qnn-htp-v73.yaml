version: 1
extends: qnn-htp-v68
aliases: [qnn-htp]
description: Qualcomm Hexagon HTP v73 (Snapdragon 8 Gen 2, X Elite)
chip: {arch: v73}
soc: 43
socs:
  - {number: 43, names: [SM8550]}
  - {number: 50, names: [SM6450]}
  - {number: 52, names: [SA8255]}
  - {number: 60, names: [SC8380XP]}
  - {number: 66, names: [QCM8550]}
  - {number: 68, names: [SM8635]}
  - {number: 70, names: [SM7675]}
  - {number: 77, names: [QCS9100, QCS9075]}

arithmetic:
  uint16:
    weights:
      # Codes above 0x7F7F lose accuracy in the HTP's 16-bit multiplies.
      16: {type: int16, symmetric: true, per_channel: true, largest_code: 32639}
  fp16: {socs: [43, 52, 60, 66, 77]}

ops:
  MatMul:
    ports:
      # Left as uint16, it would be cut to 8 bits.
      - {index: 1, constant: false, types: [uint16, int16], store: {type: int16, symmetric: true, largest_code: 32639}}
