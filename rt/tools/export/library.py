"""From a graph to a LADSPA library: compile, describe, link."""

import ctypes
import os
import platform
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import llvmlite.binding as llvm

from sordino.rt.base.atomic import refuse_overwriting, whole_or_nothing
from sordino.rt.base.errors import SordinoError, UsageError
from sordino.rt.compiled.objects import cached_object_code, host_cpu, new_machine
from sordino.rt.compiled.unit import CompilationUnit
from sordino.rt.contract.parameters import look_up
from sordino.rt.contract.plugin import Plugin
from sordino.rt.engine.callback import ENGINE_CALLS, run_engine
from sordino.rt.engine.node import compiled_methods
from sordino.rt.foreign.ladspa import AUDIO, CONTROL, INPUT, OUTPUT, Hint
from sordino.rt.graphs.graph import Graph
from sordino.rt.tools.export.image import Image, Word
from sordino.rt.tools.export.runtime import ENTRY_POINTS, Descriptor, ExportedControl, Patch, Recipe, StageRecipe
from sordino.rt.tools.export.stages import TRIED_RATES_HZ, ExportedPort, PlannedStage, Stages, control_ports, loaded_by

CPUS = "portable", "native"
ENTRY_NAME = "ladspa_descriptor"
PORTABLE_CPU = "x86-64-v2" if platform.machine() == "x86_64" else "generic"

LAYOUTS = {"mono": ("",), "stereo": ("_left", "_right")}
HARD_RT_CAPABLE = 0x4
LAST_RESERVED_ID, LAST_ID = 1000, 0xFF_FFFF
NO_HINT = Hint(0, 0, 0)
HOST = CompilationUnit.of_functions(*ENTRY_POINTS, run_engine, allowed=ENGINE_CALLS)


class Toolchain:
    def __init__(self, cpu: str) -> None:
        is_native = look_up("cpu", cpu, CPUS) == "native"
        if platform.system() != "Linux" or sys.maxsize < 2**32:
            raise SordinoError("export makes libraries for 64-bit Linux, and works only there")
        if not shutil.which("cc"):
            raise SordinoError("export needs `cc` to link the library; install it, as with `apt install gcc libc6-dev`")
        cpu, features = host_cpu() if is_native else (PORTABLE_CPU, "")
        self._options = {"cpu": cpu, "features": features, "reloc": "pic", "codemodel": "small"}

    def link(self, units: Iterable[CompilationUnit], assembly: str, target: Path) -> None:
        """Join the code of `units` and `assembly`. Only the entry is visible, so that two libraries never mix."""
        codes = [cached_object_code(unit, **self._options) for unit in units]
        machine, module = new_machine(**self._options), llvm.parse_assembly(assembly)
        module.triple = machine.triple
        data = machine.emit_object(module)
        with tempfile.TemporaryDirectory() as folder:
            objects = {f"{index}.o": code for index, code in enumerate([data, *codes])}
            for name, code in objects.items():
                Path(folder, name).write_bytes(code)
            Path(folder, "visible").write_text(f"{{ global: {ENTRY_NAME}; local: *; }};")
            options = "-Wl,--version-script=visible,--no-undefined,--strip-all,-z,now,-z,noexecstack"
            command = ["cc", "-shared", options, "-o", "library.so", *objects, "-lm"]
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
            if result.returncode:
                cause = result.stderr.strip().partition("\n")[0]
                raise SordinoError(f"cc could not link the library ({cause}); is libc6-dev installed?")
            shutil.copyfile(Path(folder, "library.so"), target)


@dataclass(frozen=True)
class Exported:
    """What a host needs to know of a library."""

    labels: tuple[str, ...]
    controls: tuple[ExportedPort, ...]


def export_ladspa(graph: Graph, path: str | os.PathLike[str], *, cpu: str = "portable") -> Exported:
    """Write `graph` as a LADSPA library that needs no Python, with the plugins `NAME_mono` and `NAME_stereo`.

    With `cpu="native"` the code is this machine's, and may crash on an older one. It needs `cc`, to link.
    """
    target = Path(path)
    if target.suffix != ".so":
        raise UsageError(f"{target}: a LADSPA library's name must end in .so")
    refuse_overwriting(target, graph.files)
    stages, toolchain = Stages(graph), Toolchain(cpu)
    with whole_or_nothing(target) as partial:
        writer = _Writer(stages, re.sub(r"[^A-Za-z0-9]+", "_", target.stem))
        toolchain.link([HOST, *writer.units.values()], str(writer.image), partial)
    return Exported(tuple(writer.labels), writer.controls)


class _Writer:
    """Writes a descriptor and a recipe for each layout that the plugins take."""

    def __init__(self, stages: Stages, name: str) -> None:
        self.image, self.controls = Image(), tuple(control_ports(stages.stages))
        classes = dict.fromkeys(type(stage.plugin) for stage in stages.stages)
        self.units = {cls: CompilationUnit.of_methods(cls, compiled_methods(cls)) for cls in classes}
        self.labels: list[str] = []
        self._stages = stages
        descriptors, refusals = [], []
        for layout, sides in LAYOUTS.items():
            try:
                recipe = self._recipe(len(sides))
            except UsageError as refusal:
                refusals.append(refusal)
                continue
            self.labels.append(f"{name}_{layout}")
            descriptors.append(self._descriptor(self.labels[-1], f"{name} ({layout})", sides, recipe))
        if not descriptors:
            raise refusals[0]
        self.image.table_function(ENTRY_NAME, descriptors)

    def _descriptor(self, label: str, name: str, sides: tuple[str, ...], recipe: Word) -> Word:
        image = self.image
        names, kinds, hints = zip(
            *((control.name, CONTROL | INPUT, control.hint) for control in self.controls),
            *((f"in{side}", AUDIO | INPUT, NO_HINT) for side in sides),
            *((f"out{side}", AUDIO | OUTPUT, NO_HINT) for side in sides),
            ("latency", CONTROL | OUTPUT, NO_HINT),
            strict=True,
        )
        has_jobs = any(cls.work is not Plugin.work for cls in self.units)  # They run inline, so time is uneven.
        return image.struct(
            Descriptor,
            unique_id=LAST_ID - zlib.crc32(label.encode()) % (LAST_ID - LAST_RESERVED_ID),
            label=image.text(label),
            properties=0 if has_jobs else HARD_RT_CAPABLE,
            name=image.text(name),
            maker=image.text("sordino"),
            copyright=image.text("that of its plugins"),
            port_count=len(names),
            port_kinds=image.blob(struct.pack(f"{len(kinds)}i", *kinds)),
            port_names=image.words([image.text(each) for each in names]),
            port_hints=image.blob(b"".join(map(bytes, hints))),
            recipe=recipe,
            **{each.__name__: image.function(HOST.symbol_of(each.__name__)) for each in ENTRY_POINTS},
        )

    def _recipe(self, channels: int) -> Word:
        image, rates_hz = self.image, self._stages.rates_hz(channels)
        return image.struct(
            Recipe,
            channels=channels,
            stages=[self._stage(stage, rates_hz, channels) for stage in self._stages.stages],
            controls=[self._control(port) for port in self.controls],
            signal_count=self._stages.signal_count,
            output=self._stages.output,
            only_rates_hz=rates_hz if len(rates_hz) < len(TRIED_RATES_HZ) else [],
            run_engine=image.function(HOST.symbol_of("run_engine")),
            **{name: image.function(name) for name in ("calloc", "free", "memcpy", "memset")},
        )

    def _control(self, port: ExportedPort) -> Word:
        values = {name: getattr(port, name) for name in ExportedControl.fields}
        return self.image.struct(ExportedControl, **values | {"is_switch": int(port.is_switch)})

    def _stage(self, stage: PlannedStage, rates_hz: list[int], channels: int) -> Word:
        image, plugin, unit = self.image, stage.plugin, self.units[type(stage.plugin)]
        patches = [
            image.struct(Patch, **loaded._asdict() | {"data": image.blob(loaded.data), "size_bytes": len(loaded.data)})
            for loaded in loaded_by(plugin, rates_hz, channels)
        ]
        return image.struct(
            StageRecipe,
            header=image.blob(ctypes.string_at(plugin.address, plugin.header_bytes)),
            size_bytes=plugin.header_bytes,
            patches=patches,
            inputs=stage.inputs,
            first_output=stage.first_output,
            output_count=len(plugin.audio_outputs),
            has_blend=int(stage.blend is not None),
            peers=stage.peers,
            **{name: image.function(unit.symbol_of(name)) for name in unit.functions},
        )
