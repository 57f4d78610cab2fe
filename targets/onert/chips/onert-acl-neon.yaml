version: 1
extends: onert-acl-cl
description: Samsung ONE runtime, acl_neon backend (Arm Compute Library on an Arm CPU)
table: acl_neon
chip: {backend: acl_neon}
