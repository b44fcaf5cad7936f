"""What to write in place of a line that the compiler or the audit refused."""

import difflib
import linecache
import re

from sordino.kernels.jit.numba_typing import StructType

UNSAFE = "^(allocates|takes the GIL|may raise|prints)"
IN_A_LOOP = "work on one sample at a time, as in `for frame in range(block.frames): out[frame] = gain * x[frame]`"
NEW_ARRAYS = "declare the array in the class, like `past: Floats`, and size it in layout() with arena.floats(size)"
CURES = (  # The first whose patterns match the refusal, and the line of source.
    ("", r"\bclip\(", "write min(max(sample, low), high) for each sample"),
    ("", r"\bsuper\(", "compiled code has no super(); give the base class's method another name, and call that"),
    (r"name '(\w+)'.*class '(function|functools)", "", r"put @kernel above `def \1`, and import kernel from sordino"),
    (r"reflected|name '\w+'.*class '(list|dict|set)'", "", "make the table a tuple or a NumPy array"),
    (r"name '(\w+)'.*class 'type'", "", r"declare it as state, like `part: \1`, and fill it in with its init()"),
    (r"attribute '(sr|fs|rate|sampl\w*rate\w*)'", "", "the sample rate is self.rate_hz"),
    (
        r"'\w+s' of type Block",
        "events|messages",
        "step through them with `while block.next_event():`, and read block.event",
    ),
    (r"setattr: .* = array", "", NEW_ARRAYS),
    ("STORE_GLOBAL", "", "keep what changes as state, declared in the class like `phase: float`"),
    ("_random_state", "", "keep a seed as state, and step it: self.seed = (self.seed * 1664525 + 1013904223) % 2**32"),
    (r"etitem\(array.*?\), float", "", "an index is a whole number, so write int(...) around it"),
    ("BoundFunction", "", "call it with round brackets, as in block.output(channel)[frame]"),
    (r"Block\.(in|out)put", "", r"name one channel, as in block.\1put(channel)"),
    (r"len\(Block\)", "", "the block's length is block.frames"),
    ("No conversion from .* to none", "", "return nothing, and write the samples into block.output(channel)"),
    ("^does not compile: unsupported keyword", "", "give the arguments in order, without their names"),
    (
        r"^does not compile: the types",
        r"arena\.",
        "Floats come from arena.floats, Doubles from .doubles, Ints from .ints",
    ),
    (UNSAFE, r"\bprint\(", "keep the value as state, and read that from Python with stream.state_of"),
    (UNSAFE, r"\b(raise|assert)\b", "test the settings in check(), which is plain Python"),
    ("^allocates", r"\b(zeros|ones|empty|full|array|arange|linspace|list|append)(_like)?\(|= *\[", NEW_ARRAYS),
    ("^allocates", r"\[[^]]*:[^]]*\] *=", f"{IN_A_LOOP}, or use copy(source, target)"),
    ("^(takes the GIL|may raise)", r"\*\*|\bpow\(", "an integer exponent may raise, so write x ** float(n)"),
    (UNSAFE, "", IN_A_LOOP),
)


def with_cure(refusal: str) -> str:
    """Return `refusal`, which may end in `(FILE, line N)`, with the cure if we know one."""
    line = ""
    if place := re.search(r".* \((.+\.py), line (\d+)\)$", refusal):
        linecache.checkcache(place[1])  # The file may have been saved again.
        line = linecache.getline(place[1], int(place[2])).partition("#")[0]
    for fault, source, cure in CURES:
        if (match := re.search(fault, refusal)) and re.search(source, line):
            return f"{refusal}; {match.expand(cure)}"
    if unknown := re.search(r"Unknown attribute '(?P<name>\w+)' of type (?P<owner>\w+)", refusal) or re.search(
        r"setattr: \((?P<owner>\w+)\)\.(?P<name>\w+)", refusal
    ):
        return refusal + _cure_for_name(unknown["name"], unknown["owner"], f"self.{unknown['name']}" in line)
    return refusal


def _cure_for_name(name: str, owner: str, is_own: bool) -> str:
    structs = [each.cls for each in StructType.__subclasses__() if each.__name__ == owner]
    if not structs:
        return ""
    members = [member for base in structs[-1].__mro__[:-2] for member in vars(base)]
    known = [each for each in members if each[0] != "_" and each not in ("fields", "header_bytes", name)]
    if nearest := difflib.get_close_matches(name, known, n=1, cutoff=0.8):
        return f"; the nearest name is {nearest[0]}"
    if is_own:
        return f"; declare state in the class, like `{name}: float`, and set it in init(); a constant goes outside it"
    return f"; it has {', '.join(dict.fromkeys(known))}"
