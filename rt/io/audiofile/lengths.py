"""States the length in the header of a file that is still growing, which FFmpeg does only at the end."""

import os
from typing import BinaryIO, Literal

_HEADER_BYTES = 1024
_FLAC_LENGTH = slice(21, 26)  # In STREAMINFO. The length is the low 36 bits.


def restate(file: BinaryIO, muxer: str, frames: int) -> None:
    """Make the header of `file` agree with the `frames` that it holds."""
    if muxer not in ("aiff", "caf", "flac", "w64"):
        return
    file_bytes = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(_HEADER_BYTES)

    def put(offset: int, value: int, size: int, order: Literal["big", "little"] = "big") -> None:
        file.seek(offset)
        file.write(value.to_bytes(size, order))

    if muxer == "flac":
        put(_FLAC_LENGTH.start, int.from_bytes(header[_FLAC_LENGTH], "big") >> 36 << 36 | frames, 5)
    elif muxer == "aiff":
        sound = header.index(b"SSND") + 8
        put(4, file_bytes - 8, 4)
        put(sound - 4, file_bytes - sound, 4)
        put(header.index(b"COMM") + 10, frames, 4)
    elif muxer == "caf":
        sound = header.index(b"data") + 12
        put(sound - 8, file_bytes - sound, 8)
    else:  # W64 names a chunk by a GUID of 16 bytes, and counts the chunk's head in its size.
        sound = header.index(b"data") + 24
        put(16, file_bytes, 8, "little")
        put(sound - 8, 24 + file_bytes - sound, 8, "little")


def unpad_w64(file: BinaryIO, sound_bytes: int) -> None:
    file.seek(0)
    file.truncate(file.read(_HEADER_BYTES).index(b"data") + 24 + sound_bytes)
    restate(file, "w64", 0)
