version: 1
extends: qnn-lpai-v5
description: Qualcomm Low Power AI engine v6 (Snapdragon 8 Elite Gen 5)
table: lpai-v6
