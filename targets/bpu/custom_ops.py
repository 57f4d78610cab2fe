"""hb_mapper's own ops as ONNX functions, so that the hand-over also runs in stock ONNX Runtime.

hb_mapper knows these ops by name and does not read the functions.
"""

from collections.abc import Collection

import onnx.parser
import onnx_ir as ir

DOMAIN = "horizon"
# Opset 11 cannot compute with lists in attributes, so an int16 table also carries its results in full.
# hb_mapper passes over an attribute whose name starts like this.
EVERY_RESULT = "__results"

_FUNCTIONS = {
    "HzLut": """<lut_type> (codes, table) => (found) {
        middle = Constant <value = int64 {128}> ()
        wide = Cast <to = 7> (codes)
        index = Add (wide, middle)
        found = Gather (table, index)
    }""",
    "HzLut2Layer": f"""<{EVERY_RESULT}, bias, bound, left_shift, lut_type, output_bit, right_shift, rounding_method,
        scale, symmetry_mode, table_param> (codes) => (found) {{
        table = Constant <value: tensor = @{EVERY_RESULT}> ()
        middle = Constant <value = int64 {{32768}}> ()
        wide = Cast <to = 7> (codes)
        index = Add (wide, middle)
        found = Gather (table, index)
    }}""",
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
