"""Asks a child process about plugins, so that one that crashes or hangs costs only itself, and keeps the answers."""

import contextlib
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from sordino.rt.base.atomic import whole_or_nothing
from sordino.rt.base.errors import SordinoError
from sordino.rt.base.system import TIMED_OUT, crash_of
from sordino.rt.compiled.code_cache import cache_folder
from sordino.rt.foreign.base import FormatUnavailable
from sordino.rt.foreign.description import Control, Description, Entry

VERSION = 3  # Of the cache. Raise it whenever a scan would answer differently.
LIMIT_S = 30  # For one file or bundle.

Answer = dict[str, Any]  # Holds a `result` or an `error`.


def list_sources(format: str, sources: list[Path]) -> tuple[list[Entry], dict[str, str]]:
    """Return the plugins in `sources`, and why each source that failed did.

    Only those that changed or failed are scanned: the cause of a failure, such as a missing library, may be gone.
    One that hung is left alone until it changes, or every run would wait for it.
    """
    path = cache_folder() / "plugins" / f"{format}.json"
    known, stamps = _read(path), {str(source): _stamp(source) for source in sources}
    settled = {source: each["stamp"] for source, each in known.items() if "result" in each or each.get("has_hung")}
    if stale := [source for source, stamp in stamps.items() if settled.get(source) != stamp]:
        answers = _ask(format, [["list_source", source] for source in stale])
        known = {source: answer for source, answer in known.items() if Path(source).exists()}
        known |= {source: answer | {"stamp": stamps[source]} for source, answer in zip(stale, answers, strict=True)}
        _write(path, known)
    entries = [Entry(*entry) for source in stamps for entry in known[source].get("result", ())]
    return entries, {source: known[source]["error"] for source in stamps if "error" in known[source]}


def describe(format: str, entry: Entry) -> Description:
    """A refusal is not kept: its cause, such as a missing library, may be gone next time."""
    digest = hashlib.sha256(os.fsencode(f"{entry.source} {entry.key}")).hexdigest()[:16]
    path, stamp = cache_folder() / "plugins" / format / f"{digest}.json", _stamp(Path(entry.source))
    answer = _read(path)
    if answer.get("stamp") != stamp:
        _write(path, answer := {"result": ask(format, "describe", entry.source, entry.key), "stamp": stamp})
    fields = answer["result"]
    return Description(**fields | {"controls": [Control(**control) for control in fields["controls"]]})


def ask(format: str, method: str, source: str, key: str, *more: str) -> Any:
    """Return what a class method of the format says of one plugin."""
    (answer,) = _ask(format, [[method, source, key, *more]])
    if "error" in answer:
        raise SordinoError(f"{format}:{key} {answer['error']}")
    return answer["result"]


def _stamp(source: Path) -> str:
    facts = []
    for path in sorted([*source.iterdir(), *source.glob("Contents/MacOS/*")]) if source.is_dir() else [source]:
        with contextlib.suppress(OSError):  # A broken link.
            status = path.stat()
            facts.append((path.name, status.st_mtime_ns, status.st_size))
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _read(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        return dict(stored["content"]) if stored["version"] == VERSION else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _write(path: Path, content: dict[str, Any]) -> None:
    # A cache that cannot be written costs only time.
    with contextlib.suppress(OSError, SordinoError), whole_or_nothing(path) as temporary:
        temporary.write_text(json.dumps({"version": VERSION, "content": content}))


def _ask(format: str, questions: list[list[str]]) -> list[Answer]:
    """Answer each question. Where the child dies, that is the answer, and another child takes the rest."""
    answers: list[Answer] = []
    while len(answers) < len(questions):
        lines, status = _run_child(format, questions[len(answers) :])
        if not lines:
            raise SordinoError(f"cannot scan for plugins: {sys.executable} ended with status {status}")
        answers += map(json.loads, lines[1:])
        if answers and "unavailable" in answers[-1]:
            raise FormatUnavailable(answers[-1]["unavailable"])
        if len(answers) < len(questions):
            has_hung, crash = status == TIMED_OUT, crash_of(status) or f"exit status {status}"
            cause = f"took over {LIMIT_S} s to scan" if has_hung else f"crashed the scan ({crash})"
            answers.append({"error": cause, "has_hung": has_hung})
    return answers


def _run_child(format: str, questions: list[list[str]]) -> tuple[list[bytes], int]:
    with tempfile.TemporaryFile() as output:  # Not a pipe, which a plugin's own child could hold open.
        status = subprocess.run(
            [sys.executable, "-P", "-m", "sordino.rt.foreign.scanner", format, str(LIMIT_S)],
            input=json.dumps(questions).encode(),
            stdout=output,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            check=False,
        ).returncode
        output.seek(0)
        return output.read().split(b"\n")[:-1], status
