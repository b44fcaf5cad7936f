"""What a separation finds out about its notes, as errors and remarks for the user."""

from collections.abc import Sequence

from sordino.rt.base.errors import SordinoError
from sordino.rt.engine.running_graph import RunningGraph
from sordino.rt.plugins.follower import Follower
from sordino.rt.plugins.pitch import Pitch
from sordino.rt.plugins.separate import Separate

UNMET_S = 5  # A shorter run may simply have ended before the music began.
NO_PITCH = "no pitch was heard, so all is in the residual"


class MisfitError(SordinoError):
    """The notes plainly are not what the audio plays."""


class OctaveError(MisfitError):
    """All parts are played an octave below their notes."""


def require_fit(state: Separate) -> None:
    if state.separator.judge.are_all_octave_high():
        raise OctaveError("the notes are an octave above the audio; move them with Score.fitted(transpose=-12)")
    if state.misfits():
        raise MisfitError("the notes do not fit the audio; pass follow=True, or move them with Score.fitted")


def check_fit(running: RunningGraph) -> None:
    """Raise `MisfitError` once a running separation has found that its notes are not what is played."""
    if not {Follower.name, Pitch.name} & set(running.graph.steps):
        require_fit(running.state_of(Separate))


def remarks_on_notes(running: RunningGraph, stems: Sequence[str]) -> list[str]:
    """Return what the user should know about a separation that has run."""
    state = running.state_of(Separate)
    remarks, is_followed = remarks_on_dropped(state), Follower.name in running.graph.steps
    if Pitch.name in running.graph.steps:
        remarks += [NO_PITCH] * (state.heard_s == 0)
    elif state.heard_s == 0 and running.statistics.seconds > UNMET_S:
        remarks.append("no note met any sound, so all is in the residual; check the MIDI and where it starts")
    elif is_followed or not state.misfits():  # Otherwise there has been an error.
        remarks += remarks_on_fit(state, stems, is_followed)
    return remarks


def remarks_on_fit(state: Separate, stems: Sequence[str], is_followed: bool) -> list[str]:
    """For a run that a misfit does not stop."""
    judge, remarks = state.separator.judge, []
    if high := ", ".join(stems[part] for part in state.parts_an_octave_high()):
        remarks.append(
            f"{high}: heard an octave below the notes; unless another player doubles them, lower them in the MIDI"
        )
    remedy = "check that the score is this piece's" if is_followed else "try --follow with the written score"
    if judge.drift_s:
        minutes, seconds = divmod(round(judge.drift_s), 60)
        remarks.append(
            f"the notes stop fitting the audio at {minutes}:{seconds:02}, so later parts are unreliable; {remedy}"
        )
    elif judge.is_in_doubt() and is_followed:
        remarks.append("the score could not be followed, so the parts are unreliable; check that it is this piece's")
    elif judge.is_in_doubt():
        remarks.append(f"few of the notes were heard; unless other sound covers them, {remedy}")
    return remarks


def remarks_on_dropped(state: Separate) -> list[str]:
    dropped = state.dropped_notes
    return [f"too many notes sounded at once, so {dropped} of them were not separated"] if dropped else []
