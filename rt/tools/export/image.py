"""Constant data for a library, as LLVM assembly in which the linker fills in the addresses."""

import struct
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from sordino.kernels.jit.struct import WORD_BYTES, ArrayField, ListField, Struct

Word: TypeAlias = int | str  # A number, or an expression that holds an address.

ENTRY = """
define i64 @{name}(i64 %index) {{
  %is_past = icmp ugt i64 %index, {count}
  %kept = select i1 %is_past, i64 {count}, i64 %index
  %place = getelementptr i64, ptr inttoptr (i64 {table} to ptr), i64 %kept
  %item = load i64, ptr %place
  ret i64 %item
}}"""


class Image:
    """Each method adds something, and returns its address. Equal bytes are stored once."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._blobs: dict[bytes, Word] = {}
        self._functions: set[str] = set()

    def __str__(self) -> str:
        return "\n".join([*(f"declare void @{name}()" for name in sorted(self._functions)), *self._lines])

    def function(self, name: str) -> Word:
        self._functions.add(name)
        return _address(name)

    def blob(self, data: bytes) -> Word:
        if data not in self._blobs:
            escaped = "\\" + data.hex("\\") if data else ""
            self._blobs[data] = self._constant(f'[{len(data)} x i8] c"{escaped}"')
        return self._blobs[data]

    def text(self, text: str) -> Word:
        return self.blob(text.encode(errors="replace") + b"\0")

    def words(self, words: Sequence[Word]) -> Word:
        return self._constant(f"[{len(words)} x i64] [{', '.join(f'i64 {word}' for word in words)}]")

    def struct(self, cls: type[Struct], **values: Any) -> Word:
        """Add a struct of numbers, addresses, `Ints` and lists of addresses. Fields that are left out are zero."""
        words: list[Word] = [0] * (cls.header_bytes // WORD_BYTES)
        arrays: dict[int, Word] = {}
        for name, value in values.items():
            field = cls.fields[name]
            index = field.offset // WORD_BYTES
            if isinstance(field, ArrayField):
                arrays[index], words[index + 1] = self.blob(np.array(value, np.int64).tobytes()), len(value)
            elif isinstance(field, ListField):
                words[index] = self.words([len(value), *value])
            else:
                words[index] = struct.unpack("q", struct.pack("d", value))[0] if field.annotation is float else value
        here = _address(self._next_name)
        for index, array in arrays.items():
            words[index] = f"sub (i64 {array}, i64 add (i64 {here}, i64 {index * WORD_BYTES}))"
        return self.words(words)

    def table_function(self, name: str, items: Sequence[Word]) -> None:
        """Add a C function that returns the item at an index, or null past the last."""
        self._lines.append(ENTRY.format(name=name, count=len(items), table=self.words([*items, 0])))

    @property
    def _next_name(self) -> str:
        return f"data{len(self._lines)}"

    def _constant(self, value: str) -> Word:
        name = self._next_name
        self._lines.append(f"@{name} = internal constant {value}, align {WORD_BYTES}")
        return _address(name)


def _address(name: str) -> str:
    return f"ptrtoint (ptr @{name} to i64)"
