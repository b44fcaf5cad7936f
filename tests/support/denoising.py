"""What the tests of the denoiser share."""

from helpers import RATE, ROOT, level_db

from sordino import Chain, Denoise

PAIRS = ROOT.parent / "shared/data/speech/pairs"
BOTH = ["auto", "spp"]


def denoise(audio, rate=RATE, **settings):
    return Chain(Denoise(**{"tracker": "spp"} | settings)).render(audio, rate)


def change_db(audio, output, from_s, to_s, rate=RATE):
    part = slice(int(from_s * rate), int(to_s * rate))
    return level_db(output[part]) - level_db(audio[part])
