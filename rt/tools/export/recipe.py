"""What an exported library knows of its graph: constant data, written by `image` and read by `runtime`.

Nothing here depends on the rate. A signal is one port's buffers: 0 is the input, and each stage's outputs follow.
"""

from sordino.kernels.jit import Ints, Struct


class Patch(Struct):
    """What `Plugin.load` wrote to one field."""

    offset: int
    array_rank: int  # 0 for a number.
    elements: int
    data: int
    size_bytes: int


class StageRecipe(Struct):
    header: int  # The plugin object's bytes, which hold its settings.
    size_bytes: int
    patches: list[Patch]
    inputs: Ints
    first_output: int
    output_count: int
    has_blend: int
    peers: Ints  # Only a delay has any: it holds its input back until the slowest of these signals has caught up.
    layout: int  # These five are the addresses of functions, or 0.
    init: int
    process: int
    work: int
    apply_work: int


class ExportedControl(Struct):
    """A live parameter behind a control port."""

    stage: int
    offset: int  # From the start of the running `Stage`.
    exported: float
    low: float
    high: float
    is_switch: int


class Recipe(Struct):
    """The ports are the controls, the audio inputs, the audio outputs and the latency, in that order."""

    channels: int
    stages: list[StageRecipe]
    controls: list[ExportedControl]
    signal_count: int
    output: int
    only_rates_hz: Ints  # Empty if the plugins took every rate that was tried.
    run_engine: int
    calloc: int  # These four are the C library's.
    free: int
    memcpy: int
    memset: int
