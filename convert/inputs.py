"""From the user's model and samples to a reference graph and two sets of feeds."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from calibrate.samples.collection import Collection
from calibrate.samples.dataset import Samples
from calibrate.samples.decoder import Decoder
from calibrate.samples.images import PictureInput
from calibrate.samples.labels import Classes
from calibrate.samples.ports import Port, leading_ports, spell
from calibrate.samples.preprocessing import Preprocessing, parse_preprocessing
from calibrate.samples.sources import require_samples
from convert.loading.base import Loaded
from convert.loading.input_shape import InputShape, parse_input_shape, pin
from convert.loading.models import open_model
from targets.base.encoding import Array
from targets.base.errors import InputError
from targets.base.graph import is_float, name_of, shape_of
from targets.base.progress import Progress, silent
from targets.vendor import Pixels

# JPEG noise, resampling and augmentation may carry prepared arrays a little past the range of real pixels.
_RANGE_SLACK = 0.1

Preprocess = str | Path | Mapping[str, Any] | Callable[[Any], Any]


@dataclass(frozen=True)
class Inputs:
    name: str
    # In internal form, not yet simplified.
    reference: ir.Model
    calibration: Samples
    validation: Samples
    # False where the only sample had to serve on both sides.
    held_out: bool
    pixels: tuple[Pixels, ...]
    # These two can be given back as options, to repeat the run.
    preprocessing: dict[str, Any]
    input_shape: dict[str, list[int]]
    preprocessing_source: str
    input_ranges: dict[str, tuple[float, float]]
    class_names: tuple[str, ...]
    export_sqnr_db: float | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


def prepare(
    model: Any,
    calib: Any,
    eval: Any = None,
    *,
    arch: str | None = None,
    arch_args: Mapping[str, Any] | None = None,
    input_shape: InputShape | None = None,
    preprocess: Preprocess | None = None,
    outputs: Sequence[str] | None = None,
    labels: Any = None,
    trust_pickle: bool = False,
    seed: int = 0,
    max_samples: int | None = None,
    progress: Progress = silent,
) -> Inputs:
    """Every sample is read and checked before the model is exported."""
    require_samples(calib, "--calib")
    if eval is not None:
        require_samples(eval, "--eval")
    function, given = (preprocess, None) if callable(preprocess) else (None, preprocess)
    parse_preprocessing(given, None)  # a typing error need not wait for the model
    shapes = parse_input_shape(input_shape)

    loaded = open_model(model, arch, arch_args, trust_pickle)
    decoder = Decoder(pin(loaded.ports, shapes), _steps(given, loaded, bool(shapes)), function)
    samples = Collection(
        calib, eval, decoder, labels=labels, trial=loaded.trial, seed=seed, max_samples=max_samples, progress=progress
    )
    pictures, doubts = _pictures(decoder, samples, bool(given))
    reference = loaded.reference(samples.probes(), outputs or ())

    kept = {name_of(value) for value in reference.model.graph.inputs}
    samples.keep_inputs(kept)
    count, names = _class_count(reference.model), loaded.metadata.class_names
    classes = Classes(count, names if count in (None, len(names)) else ())
    validation = samples.validation(classes)
    return Inputs(
        name=loaded.name,
        reference=reference.model,
        calibration=samples.calibration(),
        validation=validation,
        held_out=samples.held_out,
        pixels=tuple(picture.pixels for picture in pictures if picture.port.name in kept and not picture.channels_last),
        preprocessing=_settings(decoder, loaded, bool(given)),
        input_shape={port.name: [size or 0 for size in port.shape or ()] for port in samples.ports if port.shape},
        preprocessing_source=_source(decoder, loaded, bool(preprocess)),
        input_ranges=samples.ranges,
        class_names=tuple(aliases[0] for aliases in classes.names),
        export_sqnr_db=reference.sqnr_db,
        notes=(*loaded.notes, *reference.notes, *samples.notes),
        warnings=(*samples.warnings, *doubts),
    )


def load_reference(
    model: Any,
    *,
    arch: str | None = None,
    arch_args: Mapping[str, Any] | None = None,
    input_shape: InputShape | None = None,
    outputs: Sequence[str] | None = None,
    trust_pickle: bool = False,
) -> tuple[str, ir.Model]:
    """The model's name and its reference graph, for when there are no samples. Made-up inputs stand in for them."""
    shapes = parse_input_shape(input_shape)
    loaded = open_model(model, arch, arch_args, trust_pickle)
    ports = pin(loaded.ports, shapes)
    needed = [port for port in ports if port in leading_ports(ports) or port.pinned_by_user]
    if not shapes and (usual := loaded.metadata.usual_shape) and not needed[0].is_static:
        needed[0] = replace(needed[0], shape=usual)
    feed = {port.name: _made_up(port) for port in needed}
    return loaded.name, loaded.reference(Samples(lambda _: feed, (0,), ["a made-up input"]), outputs or ()).model


def _made_up(port: Port) -> Array:
    if port.shape is None or None in port.shape[1:]:
        known = f" (it is {spell(port.shape)})" if port.shape else ""
        raise InputError(
            f"The model does not fix the shape of input {port.name!r}{known}, and an NPU needs one. "
            f"Give --input-shape {port.name}=SIZE,SIZE,..."
        )
    shape = tuple(size or 1 for size in port.shape)
    if port.takes_floats:
        return np.random.default_rng(0).standard_normal(shape, np.float32)
    return np.ones(shape, port.dtype)


def _steps(given: str | Path | Mapping[str, Any] | None, loaded: Loaded, shape_given: bool) -> Preprocessing:
    known = loaded.metadata.preprocessing
    if known and shape_given:
        known = known.for_any_size()
    return parse_preprocessing(given, known)


def _pictures(decoder: Decoder, samples: Collection, given: bool) -> tuple[list[PictureInput], list[str]]:
    """The inputs known to be pictures, and warnings about ready-made arrays that cannot have come from their steps."""
    pictures, doubts = [], []
    for picture in decoder.described_pictures(samples.ports):
        (low, high), (least, most) = samples.ranges[picture.port.name], picture.value_range()
        slack = _RANGE_SLACK * (most - least)
        if least - slack <= low and high <= most + slack:
            pictures.append(picture)
            continue
        doubts.append(
            f"The samples of input {picture.port.name!r} span {low:.3g} to {high:.3g}, but "
            f"{'--preprocess' if given else 'its usual preprocessing'} gives {least:.3g} to {most:.3g}. "
            "Float arrays are fed as they are: prepare them in full, or save the pixels as uint8."
        )
    if given and doubts:
        raise InputError(doubts[0])
    return pictures, doubts


def _settings(decoder: Decoder, loaded: Loaded, given: bool) -> dict[str, Any]:
    """In full, so that giving them back does not mix them with the model's own a second time."""
    settings = decoder.steps.settings()
    if not decoder.used_steps and (decoder.function or not given):
        return {key: value for key, value in settings.items() if key == "function"}
    return {"preset": "none", **settings} if given and loaded.metadata.preprocessing else settings


def _source(decoder: Decoder, loaded: Loaded, given: bool) -> str:
    if not (decoder.used_steps or decoder.function):
        return "--preprocess, which the arrays already had" if given else "none: the arrays are fed as they are"
    return "--preprocess" if given else loaded.metadata.source


def _class_count(model: ir.Model) -> int | None:
    """The width of the first output that has one score per class. A single logit stands for two classes."""
    shapes = (shape_of(value) for value in model.graph.outputs if is_float(value))
    widths = (math.prod(shape[1:]) for shape in shapes if shape[1:] and max(shape[1:]) == math.prod(shape[1:]))
    return max(2, width) if (width := next(widths, None)) else None
