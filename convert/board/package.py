"""Writing deploy/: the vendor's files, and beside them what is the same for every vendor."""

from collections.abc import Sequence
from pathlib import Path

from convert.board import reference
from convert.board.description import DESCRIPTION_FILE, POST_FILE, Description, describe_inputs, describe_outputs
from convert.candidate import Candidate
from convert.records import write_record
from targets import vendor
from targets.base.runtime import Feed, Session, save_model
from targets.vendor import Handover, Written


def handover_of(candidate: Candidate) -> Handover:
    quantized, target = candidate.quantized, candidate.choice.request.target
    # Where the model normalizes the pixels itself, they are to the vendor an input like any other.
    folded = candidate.prepared.reference is not candidate.inputs.reference
    return Handover(
        target=target,
        quantized=quantized.on_chip,
        tuned=quantized.tuned,
        untuned=quantized.placed.model,
        plan=quantized.plan,
        calibration=candidate.prepared.calibration.samples,
        input_type="float" if folded else candidate.choice.options.input_type,
        pixels=() if folded else candidate.inputs.pixels,
    )


def write_deploy(candidate: Candidate, handover: Handover, folder: Path) -> Written:
    folder.mkdir()
    written = vendor.writer(handover.target).write(handover, folder)
    if post := candidate.quantized.post:
        save_model(post, folder / POST_FILE)

    samples, pixels = candidate.prepared.validation_samples[: reference.SAMPLE_COUNT], candidate.inputs.pixels
    description = Description(
        target=handover.target.name,
        command=written.command,
        inputs=describe_inputs(handover, written, candidate.choice.options.input_type, pixels),
        outputs=describe_outputs(handover),
        preprocessing=candidate.inputs.preprocessing,
        post=POST_FILE if post else None,
        reference_samples=tuple(map(samples.name, range(len(samples)))),
    )
    write_record(description, folder / DESCRIPTION_FILE)

    feeds = list(samples)
    exact, expected = _chip_outputs(
        candidate, handover, [reference.as_chip_sees(feed, description.inputs, pixels) for feed in feeds]
    )
    inputs = (reference.as_chip_takes(feed, description.inputs, pixels) for feed in feeds)
    reference.write_samples(folder / reference.INPUTS, description.inputs, inputs)
    reference.write_samples(folder / reference.EXPECTED, description.outputs, expected)
    reference.write_samples(folder / reference.EXACT, description.outputs, exact)
    return written


def _chip_outputs(candidate: Candidate, handover: Handover, feeds: Sequence[Feed]) -> tuple[list[Feed], list[Feed]]:
    """In fp32 and quantized, for the first validation samples. Validation has often done most of the work."""
    if candidate.quantized.post is None and handover.input_type != "nv12":
        exact = [candidate.prepared.fp32.outputs(index, feed) for index, feed in enumerate(feeds)]
        return exact, list(map(candidate.session.run, feeds))
    return list(map(Session(handover.untuned).run, feeds)), list(map(Session(handover.quantized).run, feeds))
