"""Tells our results from users' files, in any format, by a checksum in the last digits of the modification time.

It survives a move. An edit or a plain copy loses it, and so does a disk with coarse times: the file is then kept.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

SPAN_NS, STEP_NS = 10_000_000, 100  # The time moves by less than the span. NTFS keeps no finer step.


def stamp(path: Path) -> None:
    with suppress(OSError):
        status = path.stat()
        os.utime(path, ns=(status.st_atime_ns, _stamped_time_ns(status)))


def is_stamped(path: Path) -> bool:
    status = path.stat()
    return status.st_mtime_ns == _stamped_time_ns(status)


def _stamped_time_ns(status: os.stat_result) -> int:
    start_ns = status.st_mtime_ns // SPAN_NS * SPAN_NS
    steps = 1 + zlib.crc32(b"%d %d" % (start_ns, status.st_size)) % (SPAN_NS // STEP_NS - 1)
    return start_ns + steps * STEP_NS
