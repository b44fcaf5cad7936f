"""An instrument as the piano model knows it: a spectrum and an envelope for each key."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sordino.kernels.jit import Matrix
from sordino.kernels.pitch.features import KEYS
from sordino.kernels.pitch.piano.events import ENVELOPE_FRAMES
from sordino.kernels.pitch.piano.live import ENVELOPE_PRIOR, LivePiano
from sordino.kernels.pitch.piano.spectrum import BANDS, BIN_HZ, first_bin
from sordino.rt.base.archives import ArchiveFormat

FORMAT = ArchiveFormat("piano model", version=1, most_bytes=4 << 20)
INSTRUMENTS = {name: Path(__file__).with_name("models") / f"keys_{name}.npz" for name in ("piano", "guitar")}
BANDS_HZ = np.array([BIN_HZ * (first_bin(band) + first_bin(band + 1) - 1) / 2 for band in range(BANDS)])
NOISE_CENTRES_HZ = 0, 80, 200, 450, 900, 1700, 3000, 5333
LEAST_ENVELOPE, MOST_ENVELOPE = 1e-3, 10


@dataclass(frozen=True, eq=False)
class Piano:
    """Both arrays have a row for each of the 88 keys."""

    spectra: Matrix  # Magnitudes at `BANDS_HZ`, of unit length.
    envelopes: Matrix  # Square roots of the amplitude, a hop apart.

    @classmethod
    def starting(cls) -> "Piano":
        return cls.named("piano")

    @classmethod
    def named(cls, name: str) -> "Piano":
        """Return one of `INSTRUMENTS`, or else what the file of this name holds."""
        return cls.load(INSTRUMENTS.get(name, Path(name)))

    @classmethod
    def load(cls, path: Path) -> "Piano":
        archive = FORMAT.read(path)
        spectra = archive.numbers("spectra", KEYS, BANDS)
        envelopes = archive.numbers("envelopes", KEYS, ENVELOPE_FRAMES)
        if not np.allclose(archive.numbers("bands_hz", BANDS), BANDS_HZ):
            raise archive.damaged("its bands are at other frequencies")
        if spectra.min() < 0 or spectra.max() > 1.01 or not np.allclose(np.linalg.norm(spectra, axis=1), 1, atol=0.01):
            raise archive.damaged("a spectrum is negative or not of unit length")
        if envelopes.min() < 0 or envelopes.max() > MOST_ENVELOPE:
            raise archive.damaged("an envelope is out of range")
        return cls(spectra, envelopes)

    def save(self, path: Path) -> None:
        FORMAT.write(path, {"spectra": self.spectra, "envelopes": self.envelopes, "bands_hz": BANDS_HZ})

    @classmethod
    def learned_by(cls, live: LivePiano) -> "Piano":
        """Return a copy of what `live` knows by now. It may be listening meanwhile. [thread-safe]"""
        envelopes = live.lattice.envelopes.T.clip(0, MOST_ENVELOPE)
        return cls(unit_rows(live.fit.spectra[:KEYS].copy()), envelopes)

    def fill(self, live: LivePiano) -> None:
        """Make this the piano that `live`, after its `init`, starts from. [main-thread]"""
        noises = [np.interp(BANDS_HZ, NOISE_CENTRES_HZ, peak) for peak in np.eye(len(NOISE_CENTRES_HZ))]
        live.fit.spectra[:] = np.vstack([self.spectra, unit_rows(np.array(noises))])
        live.fit.starting_spectra[:] = self.spectra
        live.lattice.envelopes[:] = np.maximum(self.envelopes.T, LEAST_ENVELOPE)
        live.envelope_sums[:] = ENVELOPE_PRIOR * live.lattice.envelopes
        live.envelope_weights[:] = ENVELOPE_PRIOR


def unit_rows(rows: Matrix) -> Matrix:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)
