"""Object code that can be shared, and the system's linker."""

import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from sordino.kernels.jit import Struct
from sordino.rt.compiled.code_cache import host_cpu
from sordino.rt.compiled.native import object_code
from sordino.rt.errors import SordinoError
from sordino.rt.parameters import look_up

CPUS = "portable", "native"
ENTRY_NAME = "ladspa_descriptor"
PORTABLE_CPU = "x86-64-v2" if platform.machine() == "x86_64" else "generic"


class Toolchain:
    def __init__(self, cpu: str) -> None:
        is_native = look_up("cpu", cpu, CPUS) == "native"
        if platform.system() != "Linux" or sys.maxsize < 2**32:
            raise SordinoError("export makes libraries for 64-bit Linux, and works only there")
        if not shutil.which("cc"):
            raise SordinoError("export needs `cc` to link the library; install it, as with `apt install gcc libc6-dev`")
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        model = host_cpu() if is_native else (PORTABLE_CPU, "")
        self._machine = llvm.Target.from_default_triple().create_target_machine(
            *model, opt=3, reloc="pic", codemodel="small"
        )
        self._objects: list[bytes] = []

    def compile(
        self, prefix: str, functions: dict[str, Callable[..., Any]], owner: type[Struct] | None, allowed: frozenset[str]
    ) -> None:
        """Add a C function `PREFIX_NAME` for each of `functions`."""
        named = {f"{prefix}_{name}": function for name, function in functions.items()}
        self._objects.append(object_code(named, owner, self._machine, allowed))

    def link(self, assembly: str, target: Path) -> None:
        """Join the compiled code and `assembly`. Only the entry is visible, so that two libraries never mix."""
        module = llvm.parse_assembly(assembly)
        module.triple = self._machine.triple
        data = self._machine.emit_object(module)
        with tempfile.TemporaryDirectory() as folder:
            objects = {f"{index}.o": code for index, code in enumerate([data, *self._objects])}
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
