"""The names of the number types. Free of NumPy, so that listing targets starts quickly."""

from typing import Literal

NumberType = Literal["int4", "int8", "uint8", "int16", "uint16", "int32", "bf16", "fp16", "fp32"]
# What a node computes in. "plain" is a node with no float port: it works on integers or booleans as they are.
NodeType = NumberType | Literal["plain"]

FLOAT_TYPES = frozenset({"bf16", "fp16", "fp32"})
BITS: dict[str, int] = {
    "int4": 4,
    "int8": 8,
    "uint8": 8,
    "int16": 16,
    "uint16": 16,
    "int32": 32,
    "bf16": 16,
    "fp16": 16,
    "fp32": 32,
}


def is_fixed_point(type_: str) -> bool:
    return type_ in BITS and type_ not in FLOAT_TYPES


def code_range(type_: str) -> tuple[int, int]:
    """The lowest and the highest code of a fixed-point type."""
    count = 2 ** BITS[type_]
    return (0, count - 1) if type_.startswith("u") else (-count // 2, count // 2 - 1)
