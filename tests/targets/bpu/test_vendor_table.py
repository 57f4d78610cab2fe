"""Our data against the vendor's op table, read from the published text."""

import re

import pytest

from targets.registry import load_target
from tests.support import SHARED

TABLE = SHARED / "tables" / "bpu-x3-ultra.txt"
SECTIONS = {
    "bpu-x3": ("RDK X3 List of supported ONNX operators", "RDK Ultra Supported Caffe"),
    "bpu-ultra": ("RDK Ultra-supported ONNX Operators List", None),
    "bpu-x5": ("RDK Ultra-supported ONNX Operators List", None),
}

pytestmark = pytest.mark.skipif(not TABLE.exists(), reason="the vendor's table is not at ../shared")


def vendor_rows(name):
    """Op -> (where it runs, the rest of its row). Header rows recur, and "Function" is no op."""
    start, end = SECTIONS[name]
    section = TABLE.read_text(encoding="utf-8").split(start)[1]
    lines = (section.split(end)[0] if end else section).splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:]] for line in lines if line.startswith("| ")]
    return {
        op.split()[0]: ("npu" if "BPU" in place else "none" if re.search("[※*]", place) else "cpu", " ".join(rest))
        for op, place, *rest in cells
        if not re.match("ONNX Operator|Operat|Function", op)
    }


@pytest.mark.parametrize("name", SECTIONS)
def test_every_row_has_the_vendors_verdict_or_a_correction(name):
    target, rows = load_target(name), vendor_rows(name)
    assert len(rows) > 150
    assert not rows.keys() - target.ops.keys()
    for op_type, (verdict, text) in rows.items():
        op = target.ops[op_type]
        ours = "npu" if op.types else "cpu" if op.fallback else "none"
        lacks_int16 = verdict == "npu" and "int16" in text and "int16" not in op.types
        if ours != verdict or lacks_int16:
            assert op.source != "table" and op.note, f"{op_type}: {ours} in {op.types} here, {verdict} in the table"


@pytest.mark.parametrize("name", SECTIONS)
def test_ops_that_the_vendor_does_not_list_are_marked(name):
    target = load_target(name)
    added = {op_type: op for op_type, op in target.ops.items() if op_type not in vendor_rows(name)}
    assert {"Silu", "HardSwish"} <= added.keys()
    assert [op_type for op_type, op in added.items() if op.source == "table"] == []
