"""hb_mapper's own ops as ONNX functions, so that the hand-over also runs in stock ONNX Runtime.

hb_mapper knows these ops by name and does not read the functions.
"""

from collections.abc import Collection

import onnx.parser
import onnx_ir as ir

DOMAIN = "horizon"

_FUNCTIONS = {
    "HzLut": """<lut_type> (codes, table) => (found) {
        middle = Constant <value = int64 {128}> ()
        wide = Cast <to = 7> (codes)
        index = Add (wide, middle)
        found = Gather (table, index)
    }""",
    "HzQuantize": """<bits> (real, scale, zero_point) => (codes) {
        lowest = Constant <value = float {-32768}> ()
        highest = Constant <value = float {32767}> ()
        steps = Div (real, scale)
        whole = Round (steps)
        held = Clip (whole, lowest, highest)
        codes = Cast <to = 5> (held)
    }""",
    "HzDequantize": """(codes, scale, zero_point) => (real) {
        steps = Cast <to = 1> (codes)
        real = Mul (steps, scale)
    }""",
}


def definitions(op_types: Collection[str]) -> list[ir.Function]:
    header = f'<domain: "{DOMAIN}", opset_import: ["": 11]>'
    texts = (f"{header} {name} {body}" for name, body in _FUNCTIONS.items() if name in op_types)
    return [ir.serde.deserialize_function(onnx.parser.parse_function(text)) for text in texts]
