"""Object code that can be shared, and the system's linker."""

import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import llvmlite.binding as llvm

from sordino.rt.base.errors import SordinoError
from sordino.rt.compiled.objects import cached_object_code, host_cpu, new_machine
from sordino.rt.compiled.unit import CompilationUnit
from sordino.rt.contract.parameters import look_up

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
