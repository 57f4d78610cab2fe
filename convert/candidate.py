"""A quantized model that has not been judged yet, and the report that judging it gives."""

import functools
import importlib.metadata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx_ir as ir

from convert.choices import Choice
from convert.diagnosis import diagnose
from convert.faults import stage
from convert.inputs import Inputs
from convert.output import REFERENCE_FILE
from convert.placement import placement_report
from convert.prepared import Prepared
from convert.recipe import recipe_of
from convert.result import MixedPrecision, ModelInfo, Report, Result, SampleInfo, TargetInfo, TensorInfo
from convert.validation import Metric, Validation, validate
from quantize.outcome import Quantized
from targets.base.graph import multiplies, name_of, shape_of
from targets.base.progress import Progress
from targets.base.runtime import Session, weight_bytes

_LIBRARIES = ("npu-convert", "numpy", "onnx", "onnx-ir", "onnxruntime", "onnxscript", "torch")


@dataclass(frozen=True, repr=False)
class Candidate:
    """What `Job.quantize` gives. `validate` turns it into a result."""

    inputs: Inputs
    prepared: Prepared
    choice: Choice
    quantized: Quantized
    metric: Metric | None
    # The options that were live objects, which no recipe can name.
    live: tuple[str, ...]
    progress: Progress

    def validate(self) -> Result:
        """Measure the error on the validation samples, apply the gates, and find the layers that cause it."""
        request, quantized = self.choice.request, self.quantized
        with stage("validating the quantized model"):
            validation = validate(self.session, self.prepared.fp32, request.budget, self.metric, self.progress)
        with stage("diagnosing the error"):
            samples = self.prepared.calibration.samples
            diagnosis = diagnose(quantized, request, samples, validation, self.inputs.export_sqnr_db)
        placement = placement_report(quantized.placed, self.prepared.simplifications)
        report = Report(
            failures=(*validation.failures, *(placement.strict_failures if self.choice.options.strict else ())),
            warnings=tuple(self._warnings(validation)),
            notes=(*self.inputs.notes, *quantized.notes, *validation.notes),
            model=self._model_info(),
            target=TargetInfo(**request.target.model_dump(include=set(TargetInfo.model_fields))),
            precision=request.precision,
            activation_type=request.target.activation_type(request.precision),
            samples=self._sample_info(),
            validation=validation,
            placement=placement,
            mixed_precision=MixedPrecision(
                wide_multiplies=quantized.wide_multiplies,
                wide_activations=quantized.wide_activations,
                widened=quantized.widened,
            ),
            diagnosis=diagnosis,
            recipe=self.recipe(Path()),
            libraries=_library_versions(),
        )
        return Result(report, candidate=self)

    @functools.cached_property
    def session(self) -> Session:
        """Of the very bytes that are saved as model.quant.onnx."""
        return Session(self.quantized.model)

    def recipe(self, folder: Path) -> dict[str, Any]:
        """Every setting as it was resolved, with paths as seen from `folder`."""
        options, inputs = self.choice.options, self.inputs
        resolved = {
            "preprocess": inputs.preprocessing or options.preprocess,
            "input_shape": options.input_shape or inputs.input_shape or None,
        }
        recipe = recipe_of(options.model_copy(update=resolved), folder)
        exported = "model" in self.live and self.prepared.reference is inputs.reference
        return recipe | {"model": REFERENCE_FILE} if exported else recipe

    def _warnings(self, validation: Validation) -> Iterator[str]:
        yield from self.inputs.warnings
        if self.choice.request.precision == "auto" and not validation.broken:
            yield from validation.over_budget

    def _model_info(self) -> ModelInfo:
        reference = self.prepared.reference
        return ModelInfo(
            name=self.inputs.name,
            inputs=_tensors(reference.graph.inputs),
            outputs=_tensors(reference.graph.outputs),
            multiplies=sum(map(multiplies, reference.graph)),
            fp32_bytes=weight_bytes(reference),
            quantized_bytes=weight_bytes(self.quantized.model),
        )

    def _sample_info(self) -> SampleInfo:
        inputs = self.inputs
        return SampleInfo(
            calibration=len(inputs.calibration),
            validation=len(inputs.validation),
            held_out=inputs.held_out,
            preprocessing=inputs.preprocessing,
            preprocessing_source=inputs.preprocessing_source,
            input_ranges=inputs.input_ranges,
        )

    def __repr__(self) -> str:
        return f"<convert.Candidate {self.inputs.name} for {self.choice.name}: call .validate()>"


def _tensors(values: Iterable[ir.Value]) -> tuple[TensorInfo, ...]:
    return tuple(
        TensorInfo(name=name_of(value), shape=shape_of(value), type=value.dtype.numpy().name if value.dtype else "")
        for value in values
    )


def _library_versions() -> dict[str, str]:
    installed = (each for name in _LIBRARIES for each in importlib.metadata.distributions(name=name))
    return {each.name: each.version for each in installed}
