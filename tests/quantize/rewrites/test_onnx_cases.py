"""ONNX's own node cases, through loading, simplifying, each lowering rule by itself, and each target's rules.

A seeded sample runs by default. ONNX_CASES=all runs every case.
"""

import collections
import os
import warnings

import numpy as np
import onnx
import onnx_ir as ir
import pytest

from calibrate.samples.dataset import Samples
from convert.loading.onnx_file import OnnxModel
from quantize.rewrites.catalogue import catalogue
from quantize.rewrites.checker import assert_equivalent
from quantize.rewrites.lower import lower
from quantize.rewrites.simplify import simplify
from targets.base.errors import ConvertError
from targets.registry import load_target, target_names
from tests.quantize.rewrites.helpers import chip

SAMPLE = 150
TOLERANCE = 2e-5
# gelu_as_tanh is the one rule that approximates.
APPROXIMATE = 5e-4


def node_cases(ops):
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [case for case in collect_testcases() if {node.op_type for node in case.model.graph.node} <= ops]
    if os.environ.get("ONNX_CASES") == "all":
        return cases
    return [cases[index] for index in np.random.default_rng(0).choice(len(cases), SAMPLE, replace=False)]


def load(case, computed):
    """The case in the internal form, with all but its first `computed` inputs as constants, as in real models."""
    model, feed = ir.from_proto(case.model), {}
    for index, (value, data) in enumerate(zip(list(model.graph.inputs), case.data_sets[0][0])):
        if index < computed or not isinstance(value.type, ir.TensorType):
            feed[value.name] = onnx.numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else data
        else:
            model.graph.inputs.remove(value)
            proto = data if isinstance(data, onnx.TensorProto) else onnx.numpy_helper.from_array(np.asarray(data))
            value.const_value = ir.serde.deserialize_tensor(proto)
            model.graph.register_initializer(value)
    loaded = OnnxModel(model, case.name, case.name)
    feed = {port.name: np.asarray(feed[port.name], port.dtype) for port in loaded.ports}
    return loaded.reference(Samples.of([feed]), ()).model, feed


def lowerings(model, targets):
    present = {node.op_type for node in model.graph}
    for name, rule in catalogue().items():
        if rule.ops & present:
            yield name, chip(always=[name]), "uint8"
    for target in targets:
        if any(catalogue()[name].ops & present for name in (*target.lowerings.always, *target.lowerings.when_refused)):
            yield from ((target.name, target, type_) for type_ in target.arithmetic if target.has(type_))


def check(model, feed, targets):
    simple = model.clone()
    simplify(simple)
    assert_equivalent(model, simple, [feed], TOLERANCE)
    checked = set()
    for label, target, type_ in lowerings(simple, targets):
        result = simple.clone()
        applied = lower(result, target, type_)
        if applied and (text := ir.to_proto(result).SerializeToString()) not in checked:
            checked.add(text)
            tolerance = APPROXIMATE if any(each.rule == "gelu_as_tanh" for each in applied) else TOLERANCE
            try:
                assert_equivalent(model, result, [feed], tolerance)
            except Exception as error:
                raise AssertionError(f"{label}, {applied[0].rule}: {error}") from error


@pytest.mark.slow
def test_results_are_unchanged_or_the_case_is_refused():
    targets = [load_target(name) for name in target_names()]
    ops = {name for target in targets for name in target.ops} | {"Constant"}
    counts, faults = collections.Counter(), []
    for case in node_cases(ops):
        for computed in sorted({1, len(case.model.graph.input)}):
            try:
                model, feed = load(case, computed)
            except ConvertError:
                counts["refused"] += 1
                continue
            try:
                check(model, feed, targets)
                counts["unchanged"] += 1
            except Exception as error:
                faults.append(f"{case.name} with {computed} inputs: {error!r}")
    print(dict(counts))
    assert not faults, "\n".join(faults)
    assert counts["unchanged"] > 2 * counts["refused"]
