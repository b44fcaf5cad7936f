"""Each channel's DC offset, kept out of its spectra while gains are found and applied.

The analysis window ends abruptly, so an offset leaks into every bin, where changing gains would make it buzz. A
high-pass would shift the phase of all sound and ring after a knock. Here it is zero until a frame plainly shows one.
"""

from sordino.kernels.jit import Arena, Floats, Matrix, Struct, f32
from sordino.kernels.jit.primitives import copy
from sordino.kernels.spectral.stft import Stft
from sordino.kernels.vectors import add_scaled, dot, fill, total

LEAST_RATIO = f32(4)  # Of a new offset's power to the rest. In a whole frame, no tone above 20 Hz reaches it.
MEMORY_WINDOWS = 4  # One frame's mean still holds some rumble.


class Offsets(Struct):
    values: Floats
    sounding: Floats  # 1 for each sample of the frame, and 0 for digital silence, which has no offset.
    sounding_frames: f32
    shape: Matrix  # The spectrum of an offset of 1.
    rate: f32

    def layout(self, arena: Arena, stft: Stft, channels: int) -> None:
        self.values, self.sounding = arena.floats(channels), arena.floats(stft.fft.size)
        self.shape = stft.fft.new_spectra(arena, 1)
        self.rate = f32(stft.hop_frames / stft.window_frames / MEMORY_WINDOWS)

    def take_out(self, stft: Stft, is_silent: bool) -> None:
        """Call it once a hop, when all channels are transformed. [audio-thread]"""
        if is_silent or self.sounding_frames < stft.fft.size:
            self.update_shape(stft, is_silent)
        if not is_silent:
            for channel in range(len(self.values)):
                self.estimate(channel, stft.histories[channel])
        self.add(stft.spectra, f32(-1))

    def add(self, spectra: Matrix, gain: f32) -> None:
        for row in range(len(spectra)):
            if self.values[row // 2] != 0:
                add_scaled(spectra[row], self.shape[row % 2], gain * self.values[row // 2])

    def estimate(self, channel: int, history: Floats) -> None:
        mean, offset = total(history) / self.sounding_frames, self.values[channel]
        variance = dot(history, history) / self.sounding_frames - mean * mean
        if (mean - offset) * (mean - offset) > LEAST_RATIO * variance:
            self.values[channel] = mean
        elif abs(mean) < abs(mean - offset):
            self.values[channel] = 0
        elif offset != 0:
            self.values[channel] += self.rate * (mean - offset)

    def update_shape(self, stft: Stft, is_silent: bool) -> None:
        sounding, frame, window = self.sounding, stft.frame, stft.analysis
        copy(sounding[stft.hop_frames :], sounding)
        fill(sounding[len(sounding) - stft.hop_frames :], f32(not is_silent))
        self.sounding_frames = total(sounding)
        for n in range(len(frame)):
            frame[n] = sounding[n] * window[n]
        stft.fft.forward(frame, self.shape)
