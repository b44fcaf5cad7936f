"""What a separator finds out about its notes, as errors and remarks for the user."""

from collections.abc import Sequence
from typing import NamedTuple

from sordino.kernels.harmonic.separator import Separator
from sordino.rt.base.errors import MisfitError
from sordino.rt.base.remarks import remark


class Advice(NamedTuple):
    """The two errors of `require_fit`, in the terms of whoever gave the notes."""

    notes: str = "the notes"
    to_lower: str = "move them with Score.fitted(transpose=-12)"
    to_fit: str = "pass follow=True, or move them with Score.fitted"


def require_fit(separator: Separator, advice: Advice) -> None:
    if separator.judge.are_all_octave_high():
        raise MisfitError(f"{advice.notes} are an octave above the audio; {advice.to_lower}")
    if separator.judge.misfits():
        raise MisfitError(f"{advice.notes} do not fit the audio; {advice.to_fit}")


def remark_on_fit(separator: Separator, parts: Sequence[str], is_followed: bool) -> None:
    """For a run that a misfit does not stop."""
    judge = separator.judge
    if high := ", ".join(name for part, name in enumerate(parts) if judge.is_octave_high(part)):
        remark(f"{high}: heard an octave below the notes; unless another player doubles them, lower them in the MIDI")
    remedy = "check that the score is this piece's" if is_followed else "follow the written score (--follow, follow=on)"
    if judge.drift_s:
        minutes, seconds = divmod(round(judge.drift_s), 60)
        remark(f"the notes stop fitting the audio at {minutes}:{seconds:02}, so later parts are unreliable; {remedy}")
    elif judge.is_in_doubt() and is_followed:
        remark("the score could not be followed, so the parts are unreliable; check that it is this piece's")
    elif judge.is_in_doubt():
        remark(f"few of the notes were heard; unless other sound covers them, {remedy}")


def remark_on_dropped(separator: Separator) -> None:
    if dropped := separator.notes.dropped:
        remark(f"too many notes sounded at once, so {dropped} of them were not separated")
