"""Which speaker each channel is for, and where it goes in a format that knows only some layouts."""

from collections.abc import Collection, Sequence

Layout = tuple[str, ...]  # FFmpeg's name for each channel's speaker. Empty for mono, stereo and plain tracks.


def parse(*texts: str) -> list[Layout]:
    return [tuple(text.split()) for text in texts]


# In the order of the bits of WAV's channel mask, which is also the order of FFmpeg's encoders.
[SPEAKERS] = parse("FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR")
# FFmpeg before version 7 gives 6.1 and 7.1 these labels in MOV, CAF and AIFF, and yet stores them in WAV's order.
AMBIGUOUS = parse("FL FR FC LFE SL SR BC", "FL FR FC LFE SL SR BL BR", "FL FR FC LFE SL SR FLC FRC")
XIPH = parse(  # The layout that Vorbis and Opus have for each channel count.
    "FL FR FC",
    "FL FR BL BR",
    "FL FR FC BL BR",
    "FL FR FC LFE BL BR",
    "FL FR FC LFE BC SL SR",
    "FL FR FC LFE BL BR SL SR",
)
_OTHER_SURROUND = {"SL": "BL", "SR": "BR", "BL": "SL", "BR": "SR"}


def named(speakers: Sequence[str]) -> Layout:
    """Return `speakers` as a layout, or none unless each is a known speaker of its own."""
    return tuple(speakers) if 2 < len(speakers) == len({*speakers} & {*SPEAKERS}) else ()


def from_mask(mask: int, channels: int) -> Layout:
    speakers = [speaker for bit, speaker in enumerate(SPEAKERS) if mask >> bit & 1]
    return named(speakers[:channels]) if len(speakers) >= channels else ()


def to_mask(layout: Layout) -> int:
    return sum(1 << SPEAKERS.index(speaker) for speaker in layout)


def place(layout: Layout, offered: Collection[Layout] | None = None) -> tuple[Layout, list[int] | None]:
    """Return the layout to write, and the channel that goes in each of its places, or None if they stay in order.

    `offered` is what the format knows, by default any speakers in WAV's order. If none fits, the layout is empty.
    """
    spellings = [layout]
    if not {"SL", "BL"} <= {*layout}:  # A single pair of surrounds is called side by some formats, and back by others.
        spellings.append(tuple(_OTHER_SURROUND.get(speaker, speaker) for speaker in layout))
    for speakers in spellings:
        ordered = tuple(sorted(speakers, key=SPEAKERS.index))
        if offered is None or ordered in offered:
            return ordered, None if speakers == ordered or layout in AMBIGUOUS else [*map(speakers.index, ordered)]
    return (), None
