"""Our data against Qualcomm's two published tables, which are read here with none of the product's code."""

import re
from xml.etree import ElementTree

import onnx
import pytest

from targets.qnn.tables import data, variants
from targets.registry import load_target
from tests.support import SHARED

pytestmark = pytest.mark.skipif(not (SHARED / "tables").is_dir(), reason="needs the vendor's tables in ../shared")

# The table's header rows are misaligned, so its verdicts go by position.
BACKENDS = ["cpu-fp32", "cpu-int8", "gpu", "hta", "lpai-v5", "lpai-v6"]
BACKENDS += ["htp-bf16", "htp-fp16", "htp-16", "htp-8", "htp-plain", "dsp"]
VERDICTS = [
    ("qnn-cpu", "fp32", "cpu-fp32"),
    ("qnn-cpu", "uint8", "cpu-int8"),
    ("qnn-gpu", "fp16", "gpu"),
    ("qnn-hta", "uint8", "hta"),
    ("qnn-hta", "uint16", "hta"),
    ("qnn-dsp", "uint8", "dsp"),
    ("qnn-lpai-v5", "int8", "lpai-v5"),
    ("qnn-lpai-v6", "int16", "lpai-v6"),
    ("qnn-htp-v68", "uint8", "htp-8"),
    ("qnn-htp-v73", "uint16", "htp-16"),
    ("qnn-htp-v73", "plain", "htp-plain"),
    ("qnn-htp-v79", "fp16", "htp-fp16"),
    ("qnn-htp-v81", "bf16", "htp-bf16"),
]
# What the table's ONNX column names and we do not map to that row.
NOT_MAPPED = {
    ("ElementWiseNotEqual", "IsNaN"),  # IsNan has a row of its own
    ("ScatterElements", "Scatter"),  # deprecated, and gone at our opset
    ("FullyConnected", "MatMul"),  # we make it a Gemm first
    # We write Q/DQ pairs, never these.
    ("Conv2d", "QLinearConv"),
    ("Conv3d", "QLinearConv"),
    ("DepthWiseConv2d", "QLinearConv"),
    ("MatMul", "QLinearMatMul"),
}


def rows(name):
    lines = (SHARED / "tables" / name).read_text(encoding="utf-8").splitlines()
    cells = ([cell.strip() for cell in line.strip("| ").split("|")] for line in lines)
    return [row for row in cells if row[0][:1].isdigit()]


@pytest.fixture(scope="module")
def published():
    return {
        row[1]: {name for name, cell in zip(BACKENDS, row[6:], strict=True) if cell == "YES"}
        for row in rows("qnn-ops.txt")
    }


def test_all_160_ops_have_the_published_backends(published):
    assert len(published) == 160
    assert {op: set(backends.split()) for op, backends in data("backends")["ops"].items()} == published


def test_every_onnx_op_that_the_table_names_maps_to_its_row():
    known = {schema.name.lower(): schema.name for schema in onnx.defs.get_all_schemas()}
    named = {
        (row[1], known[word.lower()])
        for row in rows("qnn-ops.txt")
        for word in re.findall(r"[A-Z]\w+", row[2])
        if word.lower() in known
    }
    mapped = {(native, op) for op in data("onnx")["native"] for native in variants(op)}
    assert len(named) > 110
    assert named - mapped == NOT_MAPPED


@pytest.mark.parametrize(("name", "type_", "backend"), VERDICTS)
def test_each_target_has_the_tables_verdict_or_a_recorded_correction(published, name, type_, backend):
    for op, row in load_target(name).ops.items():
        listed = {native: backend in published[native] for native in row.native.split(", ")}
        if any(listed.values()) != (type_ in row.types):
            assert name.startswith("qnn-htp") and row.source == "compiler" and row.note, op
        elif type_ in row.types:
            refused = [limit.message or "" for limit in row.limits if type_ in (limit.types or ())]
            for native, is_listed in listed.items():
                assert is_listed != any(f"would be a {native}," in message for message in refused), native


TYPOS = {"mamul": "matmul", "transposeconv2": "transposeconv2d", "elementwisesqrt": "elementwisesquareroot"}
TYPOS |= {"elementwisesub": "elementwisesubtract", "elementwisepow": "elementwisepower"}
GAINS = {
    "int16": r"(Added|[Ee]nabled on) .*SFIXED_POINT_16(?!.*for (in\[[12]|out))|SFIXED_POINT_16.* for (in\[0|all)",
    "uint16": r"Added .*UFIXED_POINT_16.* for (in\[0|all inputs|inputs)",
    "rank 5": r"5[dD]|rank 5|rank is 5|rank constraint of 5",
    "the op": r"Added operations|support added|Added support$",
}
# Entries of the history that gate nothing, and why.
NOT_GATED = {
    "stated again by a later SDK, which is the one that gates": [
        *(("2.12", op, "int16") for op in ("Conv2d", "FullyConnected", "MatMul", "TransposeConv2d")),
        *((sdk, "MatMul", "rank 5") for sdk in ("2.1", "2.7")),
        *((sdk, "ElementWisePower", "rank 5") for sdk in ("2.8", "2.9")),
        ("2.8", "ElementWiseSelect", "rank 5"),
        ("2.28", "ElementWiseNeuron", "int16"),
    ],
    "only restates what an earlier SDK brought": [("2.22", "Transpose", "rank 5"), ("2.28", "Relu", "int16")],
    "under a shared heading, but about its neighbours": [
        ("2.25", "ElementWisePower", "int16"),
        ("2.25", "ElementWiseSubtract", "int16"),
    ],
    "about conversions, which are no nodes of the float graph": [
        ("2.17", "Dequantize", "rank 5"),
        ("2.17", "Quantize", "rank 5"),
        ("2.38", "Cast", "int16"),
        ("2.39", "Quantize", "int16"),
    ],
    "the compiler did not follow until later": [("2.12", "DepthWiseConv2d", "int16")],
}


def history():
    """(SDK, QNN op, gain) for each statement that an op gained signed or unsigned 16 bits, rank 5, or its place."""
    natives = {native.lower(): native for op in data("onnx")["native"] for native in variants(op)}
    for version, _, cell in rows("qnn-htp-history.txt"):
        for item in ElementTree.fromstring(cell.replace("<br>", " ").replace("\\", "")).findall("li"):
            heading, *details = (" ".join("".join(part.itertext()).split()) for part in item.iter("p"))
            words = (TYPOS.get(word, word) for word in re.findall(r"\w+", heading.lower()))
            for op in (natives[word] for word in words if word in natives):
                for gain, pattern in GAINS.items():
                    if any(re.search(pattern, statement) for statement in details or [heading]):
                        yield version.removesuffix(".0"), op, gain


def gates():
    for sdk, arrivals in data("htp_history")["arrivals"].items():
        for arrival in arrivals:
            gains = ["rank 5"] if arrival.get("rank_5") else arrival.get("types", ["the op"])
            yield from ((sdk, op, gain) for op in arrival["ops"] for gain in gains)


def test_each_gain_in_the_revision_history_gates_its_sdk():
    stated = set(history())
    assert len(rows("qnn-htp-history.txt")) == 38 and len(stated) > 140
    assert stated - set(gates()) == {entry for entries in NOT_GATED.values() for entry in entries}
