version: 1
extends: qnn-htp-v68
aliases: [qnn-htp]
description: Qualcomm Hexagon HTP v73 (Snapdragon 8 Gen 2, X Elite)
chip: {arch: v73, fp16_multipliers: false}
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
    weights_since_sdk: {16: "2.31"}
  uint8: &no_wide_weights {weights_lacking: {16: they need --precision uint16}}
  int16: *no_wide_weights
  fp16: {socs: [43, 52, 60, 66, 77]}
smallest_multiplier: 0

# The second input of a 16-bit product is signed and symmetric. The compiler would cut an unsigned one to 8 bits.
ops:
  MatMul:
    ports:
      - index: 1
        types: [uint16, int16]
        when: [{of: has_weights, one_of: [false]}]
        store: &wide {type: int16, symmetric: true, largest_code: 32639}
  Conv:
    ports:
      - &wide_operand {index: 1, constant: false, types: [uint16], store: *wide}
      # With a dilation or a long window, 16-bit weights come out less exact than 8-bit ones.
      - index: 1
        types: [uint16]
        when: [{of: dilated, one_of: [true]}, {of: depthwise, one_of: [false]}]
        store: &narrow {type: int8, symmetric: true, per_channel: true}
      - &long_window {index: 1, types: [uint16], when: [{of: long_window, one_of: [true]}], store: *narrow}
  ConvTranspose: {ports: [*wide_operand, *long_window]}
  LayerNormalization:
    ports:
      - {index: 1, types: [uint16, int16], store: *wide}
      - {index: 1, store: {type: uint8}}
      - {index: 2, store: bias}
