"""Applying rewrites to small graphs, with a tight comparison before and after."""

import numpy as np
import onnx
import onnx_ir as ir

from quantize.rewrites.checker import assert_equivalent
from quantize.rewrites.lower import lower
from quantize.rewrites.simplify import simplify
from targets.base.graph import sources
from targets.registry import load_target
from targets.schema import Lowerings, Op
from tests.support import feeds_for

TIGHT = 5e-6


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def ops(model):
    return [node.op_type for node in model.graph]


def chip(always=(), when_refused=(), without=(), limits=(), fallback=False, **rows):
    """A target that takes every op in uint8 and on plain integers, but for those named."""
    anything = {"types": ("uint8", "plain")}
    table = {schema.name: Op(**anything) for schema in onnx.defs.get_all_schemas() if schema.name not in without}
    table |= {name: Op.model_validate(anything | row) for name, row in rows.items()}
    return load_target("qnn-htp").model_copy(
        update={
            "ops": table,
            "limits": Op.model_validate({"limits": limits}).limits,
            "fallback": fallback,
            "lowerings": Lowerings(always=always, when_refused=when_refused),
        }
    )


def at_most(measure, largest):
    return {"limits": [{"of": measure, "max": largest}]}


def rewritten(model, rewrite, feeds=None, tolerance=TIGHT):
    """A rewritten copy, checked for its results, its form and the origins of its nodes."""
    untouched = ir.to_proto(model).SerializeToString()
    result = model.clone()
    rewrite(result)
    assert ir.to_proto(model).SerializeToString() == untouched
    onnx.checker.check_model(ir.to_proto(result), full_check=True)
    assert len({node.name for node in result.graph}) == len(result.graph)
    known = {name for node in model.graph.all_nodes() for name in sources(node)}
    assert {name for node in result.graph for name in sources(node)} <= known
    assert all(value.uses() or value.is_graph_output() for value in result.graph.initializers.values())
    assert_equivalent(model, result, feeds or feeds_for(model, 2), tolerance)
    return result


def simplified(model, **options):
    return rewritten(model, simplify, **options)


def lowered(model, target, type_="uint8", **options):
    """`target` may be the name of a rule, which is then always applied."""
    target = chip(always=[target]) if isinstance(target, str) else target
    return rewritten(model, lambda copy: lower(copy, target, type_), **options)
