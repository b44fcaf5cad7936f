"""What changes around a voice: the level and colour of the microphone, and the tracker's error about the noise."""

from sordino.kernels.jit import Arena, Floats, Struct, f32
from sordino.kernels.vectors import blur, clamp, total
from sordino.kernels.voice.features import MEL_BANDS

LEVEL_S, SHAPE_S = 2.0, 10.0  # Of speech: noise alone has little slope, and hardly moves them.
USUAL_CURVATURE = 0.5  # Of the log likelihood in one band of speech. It turns those times into steps.
MOST_OFFSET = f32(2)  # About 9 dB each, so that a long noise cannot become the voice.
NOISE_S, NOISE_LEAK = 0.5, f32(0.1)  # Without the leak, a band that speech fills would never be corrected.
MOST_EXCESS = f32(3)


class Environment(Struct):
    """All in nepers of power, by mel band."""

    slopes: Floats  # The input to `follow_channel`: of this frame's log likelihood, by each band's offset.
    level: f32
    shape: Floats
    noise_offsets: Floats  # A tracker follows the troughs of an unsteady noise ...
    noise_variances: Floats  # ... and says nothing of its spread.
    smooth_slopes: Floats
    level_step: f32
    shape_step: f32
    noise_step: f32

    def layout(self, arena: Arena) -> None:
        self.slopes = arena.floats(MEL_BANDS)
        self.shape = arena.floats(MEL_BANDS)
        self.noise_offsets = arena.floats(MEL_BANDS)
        self.noise_variances = arena.floats(MEL_BANDS)
        self.smooth_slopes = arena.floats(MEL_BANDS)

    def init(self, update_s: float) -> None:
        self.level_step = update_s / (LEVEL_S * USUAL_CURVATURE * MEL_BANDS)
        self.shape_step = update_s / (SHAPE_S * USUAL_CURVATURE)
        self.noise_step = update_s / NOISE_S

    def channel(self, band: int) -> f32:
        """Return what is added to the log power of speech."""
        return f32(self.level + self.shape[band])

    def follow_channel(self) -> None:
        """Take a small step up the likelihood. [audio-thread]"""
        shape, slopes = self.shape, self.smooth_slopes
        blur(self.slopes, slopes)
        self.level = clamp(self.level + self.level_step * total(slopes), -MOST_OFFSET, MOST_OFFSET)
        for band in range(len(shape)):
            shape[band] = clamp(shape[band] + self.shape_step * slopes[band], -MOST_OFFSET, MOST_OFFSET)

    def follow_noise(self, band: int, excess: f32, speech_share: f32) -> None:
        """`excess` is the input over the tracked noise. It counts as far as it is not speech. [audio-thread]"""
        offset, variance = self.noise_offsets[band], self.noise_variances[band]
        error, weight = clamp(excess - offset, -MOST_EXCESS, MOST_EXCESS), (f32(1) - speech_share) ** 2
        self.noise_offsets[band] += self.noise_step * (weight * error - NOISE_LEAK * offset)
        self.noise_variances[band] += self.noise_step * weight * (error * error - variance)
