"""The DC offset of a signal, which would leak through a window into every bin.

A high-pass filter would shift the phase of all sound, and ring after a knock. Here the offset is zero until a stretch
of the signal plainly shows one, so that other sound stays as it is.
"""

from sordino.kernels.jit import Arena, Floats, Ints, Matrix, Struct, f32, kernel
from sordino.kernels.vectors import are_zeros, dot, push, total

LEAST_RATIO = f32(4)  # Of a new offset's power to the rest. Over 25 ms, no tone above 20 Hz reaches it.
MEMORY_STRETCHES = 4  # The mean of one still holds some rumble.


@kernel
def next_offset(offset: f32, latest: Floats, sounding_frames: int, stretch_frames: int, hop_frames: int) -> f32:
    """Return the offset after one more hop. All but `sounding_frames` of `latest` are digital silence."""
    mean = total(latest) / f32(sounding_frames)
    variance, change = dot(latest, latest) / f32(sounding_frames) - mean * mean, mean - offset
    doubt = f32(stretch_frames / sounding_frames)  # Over a part of the stretch, a low note too looks like an offset.
    if change * change > LEAST_RATIO * doubt * doubt * variance:
        return mean
    if abs(mean) <= abs(change):
        return f32(0)
    return offset + f32(hop_frames / (MEMORY_STRETCHES * stretch_frames)) * change


class Centring(Struct):
    """Takes each channel's offset out, hop by hop."""

    histories: Matrix  # The input as it came.
    offsets: Floats
    heard_frames: Ints  # Since digital silence, which has no offset.
    centred: Floats

    def layout(self, arena: Arena, channels: int, stretch_frames: int, hop_frames: int) -> None:
        self.histories, self.centred = arena.matrix(channels, stretch_frames), arena.floats(hop_frames)
        self.offsets, self.heard_frames = arena.floats(channels), arena.ints(channels)

    def centre(self, channel: int, hop: Floats) -> Floats:
        """Return the hop without its offset, valid until the next call. [audio-thread]"""
        history, centred, offset, frames = self.histories[channel], self.centred, f32(0), 0
        push(history, hop)
        if not are_zeros(hop):
            frames = min(self.heard_frames[channel] + len(hop), len(history))
            offset = next_offset(self.offsets[channel], history[-frames:], frames, len(history), len(hop))
        self.offsets[channel], self.heard_frames[channel] = offset, frames
        end = len(hop)
        while end and hop[end - 1] == 0:  # Silence that begins within the hop, as where a file ends.
            end -= 1
        for n in range(len(hop)):
            centred[n] = hop[n] - offset if n < end else f32(0)
        return centred
