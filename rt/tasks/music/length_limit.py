"""The longest recording for the offline methods that keep all of it."""

from collections.abc import Iterable, Iterator

from sordino.rt.base.errors import UsageError
from sordino.rt.base.limits import MAX_OFFLINE_HOURS
from sordino.rt.engine.stream import Audio


def require_offline_length(frames: int, rate_hz: float) -> None:
    if frames > MAX_OFFLINE_HOURS * 3600 * rate_hz:
        raise UsageError(
            f"this offline method takes up to {MAX_OFFLINE_HOURS} hours; cut the recording, or use the live one"
        )


def within_offline_limit(blocks: Iterable[Audio], rate_hz: float) -> Iterator[Audio]:
    """For a pipe, which does not tell its length, and a file that understates it."""
    frames = 0
    for block in blocks:
        require_offline_length(frames := frames + len(block), rate_hz)
        yield block
