"""How numba is asked to compile the dialect."""

from types import SimpleNamespace
from typing import Any, ClassVar

import llvmlite.binding as llvm
from numba.core import cgutils, codegen, compiler, typed_passes, untyped_passes

from sordino.kernels.jit.numba_places import LowerWithPlaces, is_users
from sordino.kernels.jit.numba_typing import InferTypes
from sordino.kernels.jit.numba_users import RefuseMistakes, ResolveChoices

# These serve closures, `with`, `raise`, array expressions, inlining in numba's own IR, and freeing. Our code has none.
USERS_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.InlineOverloads,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
)


class UnbuiltLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """One function's IR, as it was written. numba would link, optimise and assemble it again with each caller."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)  # Only code that enters Python needs one.

    def add_ir_module(self, module: Any) -> None:
        self._final_module.link_in(llvm.parse_assembly(cgutils.normalize_ir_text(str(module))))

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def _get_module_for_linking(self) -> llvm.ModuleRef:
        """For a function that numba builds its own way, and that calls this one."""
        module = linked([self])
        for function in module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "linkonce_odr"
        return module


def linked(libraries: list[UnbuiltLibrary]) -> llvm.ModuleRef:
    """Return one module with the code of `libraries` and all that they call."""
    module, reached = llvm.parse_assembly(""), list(libraries)
    for library in reached:  # It grows meanwhile.
        if isinstance(library, UnbuiltLibrary):
            module.link_in(library._final_module, preserve=True)
            reached += [callee for callee in dict.fromkeys(library._linking_libraries) if callee not in reached]
    for library in reached:  # numba's own come last, since LLVM takes only what is wanted of them.
        if not isinstance(library, UnbuiltLibrary):
            module.link_in(library._get_module_for_linking(), preserve=True)
    return module


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    _managers: ClassVar[dict[bool, Any]] = {}  # For users' code, and for ours.

    def define_pipelines(self) -> list[Any]:
        self.state.library = UnbuiltLibrary(self.state.targetctx.codegen(), "sordino")
        for_users = is_users(self.state.func_id.filename)
        if for_users not in self._managers:
            self._managers[for_users] = self._manager(for_users)
        return [self._managers[for_users]]

    def _manager(self, for_users: bool) -> Any:
        needless = () if for_users else USERS_PASSES
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        ours = {typed_passes.NopythonTypeInference: InferTypes, typed_passes.NativeLowering: LowerWithPlaces}
        manager.passes = [(ours.get(step, step), about) for step, about in manager.passes if step not in needless]
        if for_users:
            manager.add_pass_after(ResolveChoices, untyped_passes.IRProcessing)
            manager.add_pass_after(RefuseMistakes, InferTypes)
        manager.finalize()
        return manager


# No reference counts, no exception for a division by zero, and no reordering of sums: results keep their bits.
OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract", "nsz"}, "pipeline_class": Pipeline}
CALLEE_OPTIONS = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
