"""Compile the built-in plugins for other systems, through the audit, without running them: python -m bench.systems"""

import llvmlite.binding as llvm

import sordino
from sordino.rt.compiled.objects import object_code
from sordino.rt.compiled.unit import CompilationUnit
from sordino.rt.demo.quartet import quartet
from sordino.rt.engine.node import compiled_methods
from sordino.rt.plugins import PLUGINS

from .tables import header, row

TRIPLES = "aarch64-unknown-linux-gnu", "arm64-apple-darwin23.0.0", "x86_64-pc-windows-msvc-elf"


def main() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machines = [llvm.Target.from_triple(triple).create_target_machine(opt=3, jit=True) for triple in TRIPLES]
    score = quartet()
    header("object code, kB", *TRIPLES)
    for plugin in (
        *(cls() for cls in PLUGINS.values() if cls is not sordino.Separate),
        sordino.Separate(score.parts),
        sordino.Follower(score),
    ):
        unit = CompilationUnit.of_methods(type(plugin), compiled_methods(type(plugin)))
        row(plugin.name, *(round(len(object_code(unit, machine)) / 1000) for machine in machines))


if __name__ == "__main__":
    main()
