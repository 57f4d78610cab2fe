"""From the user's data to two disjoint sets of feeds, one to calibrate on and one to validate on."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

from calibrate.samples.dataset import Samples
from calibrate.samples.decoder import Decoder
from calibrate.samples.feeds import Feeder, Unit
from calibrate.samples.fitting import Trial, fits, settle
from calibrate.samples.labels import Classes, UnclearLabels, class_indices, given_labels
from calibrate.samples.ports import Port
from calibrate.samples.randomness import seeded
from calibrate.samples.scan import Item, require_same_inputs, scan
from calibrate.samples.source import Label, Source, spread
from calibrate.samples.sources import open_source
from calibrate.samples.split import hold_out, without_repeats
from targets.base.errors import InputError
from targets.base.progress import Progress, silent

MOST_CALIBRATION = 512
MOST_VALIDATION = 5000
_FEW_TO_VALIDATE = 10
_ORDINARY_PROBES = 2
# Validation inputs whose range is this many times wider or narrower were prepared another way.
_RANGE_MISMATCH = 3


class Collection:
    """Reads and checks every sample when it is made. `ports` are then static."""

    def __init__(
        self,
        calib: Any,
        eval: Any,
        decoder: Decoder,
        *,
        labels: Any = None,
        trial: Trial | None = None,
        seed: int = 0,
        max_samples: int | None = None,
        progress: Progress = silent,
    ) -> None:
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.held_out = True
        self._decoder, self._progress, self._labels_given = decoder, progress, labels is not None
        most = max_samples or MOST_CALIBRATION
        with seeded(seed):
            self._labelled, first = self._read(calib, "--calib", most, labels if eval is None else None)
            second: list[Item] = []
            if eval is not None:
                self._labelled, second = self._read(eval, "--eval", max_samples or MOST_VALIDATION, labels)
        require_same_inputs(first + second)
        self.ports: list[Port] = settle(decoder.ports, first + second, trial)
        self._feeder = Feeder(*fits(self.ports, first + second), decoder.pictures)
        self._note_ragged(first + second)
        units = self._units(first, most), self._units(second, max_samples or MOST_VALIDATION)
        self._calibration, self._validation = self._split(*units, seed)
        self.ranges = self._feeder.ranges(self._calibration)
        if eval is not None:
            self._compare_ranges()

    def keep_inputs(self, names: Container[str]) -> None:
        """Leaves out of every feed the inputs that the graph turned out not to read."""
        self._feeder = replace(self._feeder, fits=[fit for fit in self._feeder.fits if fit.port.name in names])

    def calibration(self) -> Samples:
        return self._feeder.samples(self._calibration)

    def probes(self) -> Samples:
        """A few samples to try a graph on: two ordinary ones, and those whose integers reach furthest."""
        batch, units = self._feeder.batch, self._calibration + self._validation
        chosen = [self._calibration[place] for place in spread(len(self._calibration), _ORDINARY_PROBES * batch)]
        for name in (port.name for port in self.ports if port.dtype is not None and port.dtype.kind == "i"):
            chosen.append(max(units, key=lambda unit: unit.item.summaries[name].high))
            chosen.append(min(units, key=lambda unit: unit.item.summaries[name].low))
        return self._feeder.samples(list({id(unit): unit for unit in chosen}.values()))

    def validation(self, classes: Classes) -> Samples:
        """Labels that were asked for must fit the classes; those that were merely found are left out if in doubt."""
        try:
            return self._feeder.samples(self._validation, self._class_indices(classes))
        except UnclearLabels as error:
            if self._labels_given:
                raise InputError(f"--labels: {error}") from error
            self.warnings.append(f"The labels of {self._labelled.where} were not used: {error}")
            return self._feeder.samples(self._validation)

    def _class_indices(self, classes: Classes) -> Mapping[Label, int] | None:
        source = self._labelled
        if source.label_fault:
            raise UnclearLabels(source.label_fault)
        parts = (part for label in source.labels or () for part in (label if isinstance(label, tuple) else (label,)))
        if not (labels := [part for part in parts if part is not None]):
            return None
        if unlabelled := next((unit for unit in self._validation if unit.label is None), None):
            raise UnclearLabels(f"{unlabelled.name} has none.")
        indices, convention = class_indices(labels, classes, source.labels_are_folders)
        if convention:
            self.notes.append(f"Labels of {source.where}: {convention}.")
        return indices

    def _read(self, data: Any, option: str, most: int, labels: Any) -> tuple[Source, list[Item]]:
        decoder = self._decoder
        any_kind = decoder.function is not None
        source = open_source(data, option, decoder.ports, most, any_kind=any_kind)
        if labels is not None:
            source = replace(source, labels=given_labels(labels, source), labels_are_folders=False, label_fault=None)
        items = scan(source, decoder, most, self._progress)
        self.notes += source.notes
        if len(items) < (total := source.total or len(source)):
            self.notes.append(
                f"Used {len(items)} of the {total:,} samples of {source.where}, evenly spaced (see --max-samples)."
            )
        return source, items

    def _note_ragged(self, items: Sequence[Item]) -> None:
        for fit in self._feeder.fits:
            if fit.ragged is not None:
                lengths = [item.summaries[fit.port.name].shape[fit.ragged] for item in items]
                length = fit.unit[fit.ragged]
                self.notes.append(
                    f"To make {fit.port.name!r} {length} long, {sum(size < length for size in lengths)} sample(s) were "
                    f"padded with zeros and {sum(size > length for size in lengths)} were cut."
                )

    def _units(self, items: Sequence[Item], most: int) -> list[Unit]:
        units = []
        for item in items:
            counts = {fit.units_in(item) for fit in self._feeder.fits}
            if len(counts) > 1:
                raise InputError(f"{item.name}: its arrays hold different numbers of samples: {sorted(counts)}.")
            count = counts.pop()
            if any(0 not in summary.shape for summary in item.summaries.values()):
                units += [Unit(item, index, count) for index in range(count)]
            else:
                self.notes.append(f"Skipped {item.name}, which is empty.")
        if items and not units:
            raise InputError(f"{items[0].name} and all the other samples are empty.")
        return [units[place] for place in spread(len(units), most)]

    def _split(self, calibration: list[Unit], validation: list[Unit], seed: int) -> tuple[list[Unit], list[Unit]]:
        apart = without_repeats(calibration, validation, Unit.content)
        if validation and apart:
            if len(apart) < len(calibration):
                self.notes.append(f"Left out {len(calibration) - len(apart)} --calib sample(s) that --eval also holds.")
        else:
            if validation:
                self.notes.append("--eval holds every sample of --calib, so a part of it was held out instead.")
            apart, validation = hold_out(validation or calibration, Unit.content, seed, self._feeder.batch)
        if not apart:
            self.held_out = False
            self.warnings.append(
                "There is only one distinct sample, so it served for both calibration and validation. The error "
                "figures are a best case and say nothing about other inputs: give 100 or more samples."
            )
        elif len(validation) < _FEW_TO_VALIDATE:
            self.warnings.append(
                f"The error figures rest on {len(validation)} sample(s), after calibration on {len(apart)}. They show "
                "whether the model works, not how well: give 100 or more samples."
            )
        return apart or validation, validation

    def _compare_ranges(self) -> None:
        for port, (low, high) in zip(self.ports, self._feeder.ranges(self._validation).values()):
            seen_low, seen_high = self.ranges[port.name]
            spans = sorted((high - low, seen_high - seen_low))
            if port.takes_floats and spans[1] > _RANGE_MISMATCH * spans[0] > 0:
                effect = "Most values will be clipped" if high - low == spans[1] else "Most codes will go unused"
                self.warnings.append(
                    f"Input {port.name!r} spans {seen_low:.3g} to {seen_high:.3g} in calibration, but {low:.3g} to "
                    f"{high:.3g} in validation. {effect}: prepare both sets in the same way."
                )
