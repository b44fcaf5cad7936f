"""Each channel's DC offset, kept out of its spectra while gains are found and applied, which would make it buzz.

Unlike `Centring`, this takes one offset from a whole frame, so a new estimate makes no click.
"""

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.offsets import next_offset
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.vectors import add_scaled, fill, total


class Offsets(Struct):
    values: Floats
    sounding: Floats  # 1 for each sample of the frame, and 0 for digital silence, which has no offset.
    sounding_frames: int
    shape: Matrix  # The spectrum of an offset of 1.

    def layout(self, arena: Arena, stft: Stft, channels: int) -> None:
        self.values, self.sounding = arena.floats(channels), arena.floats(stft.fft.size)
        self.shape = stft.fft.new_spectra(arena, 1)

    def take_out(self, stft: Stft, is_silent: bool) -> None:
        """Call it once a hop, when all channels are transformed. [audio-thread]"""
        if is_silent or self.sounding_frames < stft.fft.size:
            self.update_shape(stft, is_silent)
        if not is_silent:
            for channel, offset in enumerate(self.values):
                history, frames = stft.histories[channel], self.sounding_frames
                self.values[channel] = next_offset(offset, history, frames, len(history), stft.hop_frames)
        self.add(stft.spectra, f32(-1))

    def add(self, spectra: Matrix, gain: f32) -> None:
        for row in range(len(spectra)):
            if self.values[row // 2] != 0:
                add_scaled(spectra[row], self.shape[row % 2], gain * self.values[row // 2])

    def update_shape(self, stft: Stft, is_silent: bool) -> None:
        sounding, frame, window = self.sounding, stft.frame, stft.analysis
        copy(sounding[stft.hop_frames :], sounding)
        fill(sounding[len(sounding) - stft.hop_frames :], f32(not is_silent))
        self.sounding_frames = int(total(sounding))
        for n in range(len(frame)):
            frame[n] = sounding[n] * window[n]
        stft.fft.forward(frame, self.shape)
