"""The System Exclusive messages that change which pitch sounds: General MIDI's, and Roland's GS."""

from collections.abc import Iterator

from sordino.rt.contract.midi import CENTRE, DRUM_CHANNEL, PORT_CHANNELS
from sordino.rt.music.midi_interpreter import RESET, SET_DRUMS, SET_MASTER_COARSE, SET_MASTER_FINE, SET_SCALE_TUNING

Setting = tuple[int, int, int, int]  # The kind, the channel and two values, as the interpreter takes them.
GS_BLOCK_CHANNELS = (DRUM_CHANNEL, *range(DRUM_CHANNEL), *range(DRUM_CHANNEL + 1, PORT_CHANNELS))


def settings_in(message: bytes) -> Iterator[Setting]:
    """Yield what a message sets, if anything. It comes without its first byte, 0xF0."""
    match list(message.removesuffix(b"\xf7")):
        case [0x7E, _, 0x09, 0x01 | 0x03] | [0x41, _, 0x42, 0x12, 0x40, 0x00, 0x7F, *_]:
            yield from _on_all_channels(RESET, 0)
        case [0x7F, _, 0x04, 0x03, low, high]:
            yield from _on_all_channels(SET_MASTER_FINE, _fine_cents(high, low))
        case [0x7F, _, 0x04, 0x04, _, high]:
            yield from _on_all_channels(SET_MASTER_COARSE, 100 * (high - 64))
        case [0x7E | 0x7F, _, 0x08, 0x08, high, middle, low, *data] if len(data) == 12:
            yield from _scale(high << 14 | middle << 7 | low, 0, [value - 64 for value in data])
        case [0x7E | 0x7F, _, 0x08, 0x09, high, middle, low, *data] if len(data) == 24:
            yield from _scale(high << 14 | middle << 7 | low, 0, list(map(_fine_cents, data[::2], data[1::2])))
        case [0x41, _, 0x42, 0x12, 0x40, block, 0x15, drum_map, _] if block >> 4 == 1:
            yield SET_DRUMS, GS_BLOCK_CHANNELS[block & 0x0F], 0, drum_map > 0
        case [0x41, _, 0x42, 0x12, 0x40, block, address, *data, _] if block >> 4 == 1 and address >= 0x40:
            yield from _scale(1 << GS_BLOCK_CHANNELS[block & 0x0F], address - 0x40, [value - 64 for value in data])


def _on_all_channels(kind: int, value: int) -> Iterator[Setting]:
    return ((kind, channel, 0, value) for channel in range(PORT_CHANNELS))


def _scale(channel_mask: int, first_pitch_class: int, offsets_cents: list[int]) -> Iterator[Setting]:
    for channel in range(PORT_CHANNELS):
        if channel_mask >> channel & 1:
            for pitch_class, cents in zip(range(first_pitch_class, 12), offsets_cents, strict=False):
                yield SET_SCALE_TUNING, channel, pitch_class, cents


def _fine_cents(high: int, low: int) -> int:
    return round(100 * ((high << 7 | low) - CENTRE) / CENTRE)
