"""A conversion stage by stage. What one stage computes, later calls reuse."""

import functools
from collections.abc import Mapping
from typing import Any, Self, Unpack

import onnx_ir as ir

from calibrate.samples.user_code import load_callable
from convert.candidate import Candidate
from convert.choices import Choice, choose, is_several
from convert.faults import stage
from convert.inputs import Inputs, load_reference, prepare
from convert.keywords import Keywords, QuantizeKeywords, resolve_keywords
from convert.options import OptionError, Options, parse_options
from convert.pixels import require_pixels
from convert.placement import Check, CheckReport, TargetCheck, placement_report
from convert.prepared import Prepared, prepare_model
from convert.progress import bars
from convert.validation import Metric, check_gates_apply
from quantize import api as quantizer
from quantize.rewrites.simplify import simplify
from targets.base.errors import InputError, suggestion
from targets.base.progress import Progress, silent
from targets.base.rewrite import Applied


class Job:
    """One model and its samples.

        job = convert.Job(model, calib=loader, target="qnn-htp")
        job.check()
        job.calibrate()
        result = job.quantize(precision="int8").validate()
        result.save("out/")

    The keywords are those of `convert.run`. Nothing is loaded until a stage needs it. A keyword given to `check` or
    `quantize` holds for that call only.
    """

    def __init__(
        self,
        model: Any = None,
        *,
        trust_pickle: bool = False,
        progress: Progress | bool = False,
        **keywords: Unpack[Keywords],
    ) -> None:
        self.options, self._live = resolve_keywords({"model": model, **keywords}, trust_pickle)
        if self._given("model") is None:
            raise InputError("Name the model with --model: a PyTorch or ONNX file, or a name such as timm:resnet18.")
        metric = self._given("metric")
        self._metric: Metric | None = load_callable(metric) if isinstance(metric, str) else metric
        self._trust_pickle = trust_pickle
        self._progress: Progress = progress if callable(progress) else bars if progress else silent
        self._prepared: dict[str | None, Prepared] = {}

    def check(self, **changes: Unpack[QuantizeKeywords]) -> Check:
        """Where each node would run on each target, and why. Needs no samples."""
        choices = choose(self._changed(changes), writing=False)
        name, model, applied = self._simplified
        with stage("placing the nodes"):
            targets = tuple(_check_one(model, applied, choice) for choice in choices)
        return Check(CheckReport(model=name, targets=targets))

    def calibrate(self) -> Self:
        """Export the model and measure its activations now. `quantize` otherwise does this when it must."""
        calibration = self.prepare().calibration
        with stage("calibrating"):
            calibration.observe_all()
        return self

    def quantize(self, **changes: Unpack[QuantizeKeywords]) -> Candidate:
        """Quantize for one target at one precision, reusing the export and the statistics of earlier calls."""
        options = self._changed(changes)
        if is_several(options):
            raise InputError("`quantize` takes one target and one precision. Call it for each, or use `convert.run`.")
        return self.quantize_choice(choose(options)[0])

    def quantize_choice(self, choice: Choice) -> Candidate:
        request, prepared = choice.request, self.prepare_for(choice)
        with stage(f"quantizing for {request.target.name}"):
            quantized = quantizer.quantize(prepared.calibration, request, self._progress)
        return Candidate(self.inputs, prepared, choice, quantized, self._metric, tuple(self._live), self._progress)

    def prepare_for(self, choice: Choice) -> Prepared:
        """`prepare` for one target, with the checks of the options that need the model."""
        input_type, has_metric = choice.options.input_type, self._metric is not None
        if input_type != "float":
            require_pixels(self.inputs.reference, self.inputs.pixels, input_type)
        folded = input_type != "float" and not choice.request.target.normalizes_pixels
        prepared = self.prepare(input_type if folded else None)
        with stage("running the model"):
            check_gates_apply(choice.request.budget, prepared.calibration.kinds, has_metric=has_metric)
        return prepared

    @functools.cached_property
    def inputs(self) -> Inputs:
        """The exported model and the samples."""
        if self._given("calib") is None:
            raise InputError("Give samples with --calib: a folder of images or arrays, an .npy or an .npz.")
        settings = {
            name: self._given(name)
            for name in ("model", "calib", "eval", "preprocess", "labels", "seed", "max_samples")
        }
        with stage("loading the model and the samples", self._progress):
            return prepare(**settings, **self._model_settings(), progress=self._progress)

    @functools.cached_property
    def _simplified(self) -> tuple[str, ir.Model, tuple[Applied, ...]]:
        """Samples tell the input shapes. A recipe states those, so its samples need not be read."""
        if self._given("calib") is not None and self.options.input_shape is None:
            prepared = self.prepare()
            return self.inputs.name, prepared.calibration.model, prepared.simplifications
        with stage("loading the model"):
            name, model = load_reference(self._given("model"), **self._model_settings())
        with stage("simplifying the model"):
            return name, model, tuple(simplify(model))

    def prepare(self, pixel_order: str | None = None) -> Prepared:
        """The work that all targets share. With `pixel_order`, on a model that normalizes pixels itself."""
        if pixel_order not in self._prepared:
            self._prepared[pixel_order] = prepare_model(self.inputs, pixel_order, self.options.task, self._progress)
        return self._prepared[pixel_order]

    def _given(self, name: str) -> Any:
        return self._live.get(name, getattr(self.options, name))

    def _model_settings(self) -> dict[str, Any]:
        names = ("arch", "arch_args", "input_shape", "outputs")
        return {name: self._given(name) for name in names} | {"trust_pickle": self._trust_pickle}

    def _changed(self, changes: Mapping[str, Any]) -> Options:
        for name in changes.keys() - QuantizeKeywords.__annotations__.keys():
            if name in Keywords.__annotations__:
                raise OptionError((name,), "the job's earlier work depends on this. Give it to a new Job.")
            raise OptionError((name,), f"unknown option.{suggestion(name, QuantizeKeywords.__annotations__)}")
        return parse_options({**dict(self.options), **changes})

    def __repr__(self) -> str:
        return f"<convert.Job for {self.options.model or type(self._live['model']).__name__}>"


def _check_one(model: ir.Model, applied: tuple[Applied, ...], choice: Choice) -> TargetCheck:
    request = choice.request
    if choice.refusal:
        return TargetCheck(target=request.target.name, precision=request.precision, refusal=str(choice.refusal))
    placement = placement_report(quantizer.check(model, request), applied)
    if choice.options.strict and not placement.refusals:
        placement = placement.model_copy(update={"refusals": placement.strict_failures})
    return TargetCheck(target=request.target.name, precision=request.precision, placement=placement)
