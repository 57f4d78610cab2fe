"""The work that every target and precision shares: the simplified model, its statistics and its fp32 results."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import onnx_ir as ir

from calibrate.samples.dataset import Samples
from convert.faults import stage
from convert.inputs import Inputs
from convert.pixels import pixel_samples, taking_pixels
from convert.validation import Reference
from quantize.api import Calibration
from quantize.rewrites.checker import assert_equivalent
from quantize.rewrites.simplify import simplify
from targets.base.progress import Progress
from targets.base.rewrite import Applied

_SAMPLES_CHECKED = 2


@dataclass(frozen=True)
class Prepared:
    # model.fp32.onnx.
    reference: ir.Model
    simplifications: tuple[Applied, ...]
    calibration: Calibration
    validation_samples: Samples

    @functools.cached_property
    def fp32(self) -> Reference:
        """The outputs that every result is judged against."""
        return Reference(self.reference, self.validation_samples, self.calibration.kinds)


def prepare_model(
    inputs: Inputs, pixel_order: str | None, task: str | Mapping[str, str] | None, progress: Progress
) -> Prepared:
    """With `pixel_order`, the model takes uint8 pixels in that order and normalizes them itself."""
    reference, calibration, validation = inputs.reference, inputs.calibration, inputs.validation
    if pixel_order:
        reference = taking_pixels(reference, inputs.pixels, pixel_order)
        calibration, validation = (
            pixel_samples(each, inputs.pixels, pixel_order) for each in (calibration, validation)
        )
    with stage("simplifying the model", progress):
        simplified = reference.clone()
        applied = simplify(simplified)
        if applied:
            assert_equivalent(reference, simplified, calibration[:_SAMPLES_CHECKED])
    return Prepared(reference, tuple(applied), Calibration(simplified, calibration, progress, task), validation)
