version: 1
extends: ../data/backend.yaml
description: Qualcomm Adreno GPU
table: gpu
chip: {backend: GPU}
arithmetic: {fp16: {}}
precisions: {fp16: fp16}
auto: [fp16]
