"""Whatever goes wrong, the user gets a message that says where."""

import contextlib
from collections.abc import Iterator

from targets.base.errors import ConvertError
from targets.base.progress import Progress, silent

_LONGEST_DETAIL = 600


class UnexpectedError(ConvertError):
    """A library, or this program, failed in a way that no check foresaw. The cause is chained to it."""


@contextlib.contextmanager
def stage(doing: str, progress: Progress = silent) -> Iterator[None]:
    """`doing` completes "Failed while ...", and is shown as progress where the stage has no loop of its own."""
    try:
        for _ in progress(range(1), doing, 1):
            yield
    except (ConvertError, BrokenPipeError):
        raise
    except MemoryError as error:
        raise UnexpectedError(f"Ran out of memory while {doing}. Try --effort fast or a smaller input.") from error
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise UnexpectedError(f"Failed while {doing}: {where}{error.strerror or error}.") from error
    except Exception as error:
        detail = " ".join(str(error).split())[:_LONGEST_DETAIL]
        raise UnexpectedError(
            f"Failed while {doing}: {type(error).__name__}: {detail}\n"
            "No check foresaw this. Please report it, with the traceback that --debug prints."
        ) from error
