"""The encodings file that `qairt-converter --quantization_overrides` reads beside a float model, in each version."""

from collections.abc import Callable, Mapping
from typing import Any

from targets.base.encoding import Encoding
from targets.base.types import BITS, code_range

Encodings = Mapping[str, Encoding]
Entry = dict[str, Any]


def _offsets(encoding: Encoding) -> list[int]:
    """The two older versions count codes from zero, whatever the type: real = (code + offset) * scale."""
    return [code_range(encoding.type)[0] - zero_point for zero_point in encoding.zero_point.ravel().tolist()]


def _is_signed(encoding: Encoding) -> bool:
    """The older versions have no word for a signed type but "symmetric"."""
    return code_range(encoding.type)[0] < 0


def _without_bf16(encodings: Encodings) -> Encodings:
    """A 16-bit float entry means fp16. The converter's `--float_bitwidth` asks for bf16."""
    return {name: encoding for name, encoding in encodings.items() if encoding.type != "bf16"}


def _channels_0_6_1(encoding: Encoding) -> list[Entry]:
    bits = BITS[encoding.type]
    if encoding.is_float:
        return [{"bitwidth": bits, "dtype": "float"}]
    common = {"bitwidth": bits, "dtype": "int", "is_symmetric": str(_is_signed(encoding))}
    return [
        common | {"scale": scale, "offset": offset, "min": offset * scale, "max": (offset + 2**bits - 1) * scale}
        for scale, offset in zip(encoding.scale.ravel().tolist(), _offsets(encoding))
    ]


def _version_0_6_1(activations: Encodings, parameters: Encodings) -> Entry:
    return {
        key: {name: _channels_0_6_1(encoding) for name, encoding in _without_bf16(group).items()}
        for key, group in (("activation_encodings", activations), ("param_encodings", parameters))
    }


def _entry_1_0_0(name: str, encoding: Encoding) -> Entry:
    entry = {
        "name": name,
        "bw": BITS[encoding.type],
        "enc_type": "PER_TENSOR" if encoding.axis is None else "PER_CHANNEL",
    }
    if encoding.is_float:
        return entry | {"dtype": "FLOAT"}
    grid = {"is_sym": _is_signed(encoding), "scale": encoding.scale.ravel().tolist(), "offset": _offsets(encoding)}
    return entry | {"dtype": "INT"} | grid


def _version_1_0_0(activations: Encodings, parameters: Encodings) -> Entry:
    return {
        key: [_entry_1_0_0(name, encoding) for name, encoding in _without_bf16(group).items()]
        for key, group in (("activation_encodings", activations), ("param_encodings", parameters))
    }


def _entry_2_0_0(name: str, encoding: Encoding) -> Entry:
    entry = {"name": name, "output_dtype": encoding.type, "y_scale": encoding.scale.tolist()}
    if encoding.zero_point.any():
        entry["y_zero_point"] = encoding.zero_point.tolist()
    if encoding.axis is not None:
        entry["axis"] = encoding.axis
    return entry


def _version_2_0_0(activations: Encodings, parameters: Encodings) -> Entry:
    """Entries mean what QuantizeLinear means, so a float tensor has none."""
    tensors = {**activations, **parameters}
    return {"encodings": [_entry_2_0_0(name, encoding) for name, encoding in tensors.items() if not encoding.is_float]}


VERSIONS: dict[str, Callable[[Encodings, Encodings], Entry]] = {
    "0.6.1": _version_0_6_1,
    "1.0.0": _version_1_0_0,
    "2.0.0": _version_2_0_0,
}


def document(version: str, activations: Encodings, parameters: Encodings) -> Entry:
    return {"version": version} | VERSIONS[version](activations, parameters)
