"""Getting every case's outcome: from the cache where it can, and else by running it."""

import contextlib
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from convert.keywords import QuantizeKeywords
from convert.regress.baseline import Entry, Evidence, Known
from convert.regress.cache import Cache
from convert.regress.cluster import run_on_cluster
from convert.regress.files import digest
from convert.regress.isolation import Batch, run_locally
from convert.regress.records import Measurement, Origin, Outcome
from convert.regress.sources import Sources, table_digests
from convert.regress.suite import Case
from targets.base.progress import Progress


@dataclass(frozen=True)
class Finished:
    case: Case
    outcome: Outcome
    # The outcome in the form in which a baseline holds it.
    known: Known
    cached: bool


def execute(cases: Sequence[Case], cache: Cache, jobs: int, ray: str | None, progress: Progress) -> list[Finished]:
    """Each outcome goes into the cache as it comes, so a killed run resumes where it was."""
    sources = Sources(cache)
    tables = {case.name: table_digests(case.target) for case in cases}
    origins = {case.name: sources.origin(case.options, tables[case.name]) for case in cases}
    outcomes = {case.name: _cached(cache, _key(case, origins[case.name])) for case in cases if case.refusal is None}
    cached = {name for name, outcome in outcomes.items() if outcome is not None}

    if pending := [case for case in cases if case.refusal is None and case.name not in cached]:
        batches = _batches(pending, jobs)
        results = run_locally(batches, jobs) if ray is None else run_on_cluster(batches, ray, sources)
        with contextlib.closing(results):
            for case, fresh in progress(results, "Converting", len(pending)):
                outcomes[case.name] = fresh
                # An error may pass, a toolchain is not in the key, and a file may have been replaced meanwhile.
                if fresh.measurement.error is None and not case.options.verify and sources.unchanged(case.options):
                    cache.put(_key(case, origins[case.name]), fresh.model_dump_json().encode())
    cache.trim()

    finished = []
    for case in cases:
        outcome = outcomes.get(case.name) or Outcome(measurement=Measurement(refusal=case.refusal))
        known = _known(outcome.measurement, origins[case.name], tables[case.name])
        finished.append(Finished(case, outcome, known, case.name in cached))
    return finished


def _key(case: Case, origin: Origin) -> str:
    return digest([origin.model_dump(), case.target.name, case.options.precision, case.limits, case.trust_pickle])


def _cached(cache: Cache, key: str) -> Outcome | None:
    try:
        return Outcome.model_validate_json(cache.get(key) or b"")
    except ValidationError:
        return None


def _known(measured: Measurement, origin: Origin, table: dict[str, str]) -> Known:
    evidence = Evidence(details=measured.details, table=table)
    entry = Entry(figures=measured.figures, refusal=measured.refusal, origin=origin, details=evidence.key)
    return Known(entry, evidence)


def _batches(cases: Sequence[Case], jobs: int) -> list[Batch]:
    """Cases that load and calibrate alike go together, in enough parts to keep `jobs` processes busy."""
    groups: dict[str, list[Case]] = {}
    for case in cases:
        shared = case.options.model_dump(exclude=set(QuantizeKeywords.__annotations__))
        groups.setdefault(digest([shared, case.limits]), []).append(case)
    # Only on Linux is it safe to fork a process that has loaded these libraries.
    parts = math.ceil(jobs / len(groups)) if sys.platform == "linux" else len(cases)
    return [batch for group in groups.values() for batch in _split(group, parts)]


def _split(group: list[Case], parts: int) -> Iterator[Batch]:
    return (group[start::parts] for start in range(min(parts, len(group))))
