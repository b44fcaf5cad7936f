"""Keeps what plugins print out of audio that is piped to standard output."""

import os
import sys
from pathlib import Path

from sordino.rt.base.atomic import PIPE
from sordino.rt.engine.node import Hosted
from sordino.rt.graphs.graph import Graph


def reserve_stdout(graph: Graph, target: Path | None) -> None:
    """Move `sys.stdout` to a descriptor of its own, and send descriptor 1, where C prints, to standard error.

    It lasts, because a plugin may print until the process ends. Call it before `graph` is opened.
    """
    is_at_risk = target == PIPE and any(isinstance(step.plugin, Hosted) for step in graph.steps.values())
    if is_at_risk and sys.stdout is sys.__stdout__ and sys.stdout is not None:
        sys.stdout.flush()
        sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)
        os.dup2(2, 1)
