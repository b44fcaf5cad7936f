"""How numba is asked to compile the dialect."""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler, compiler_machinery, errors, typed_passes

from sordino.kernels.jit.numba_places import LowerWithPlaces


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class InferTypesAllowingViews(typed_passes.NopythonTypeInference):  # type: ignore[misc]
    """Without reference counts numba forbids returning an array. Ours are views of memory that the host keeps alive."""

    _name = "sordino_type_inference"

    def run_pass(self, state: Any) -> Any:
        context = state.targetctx
        state.targetctx = context.subtarget(enable_nrt=True)
        try:
            return super().run_pass(state)
        except errors.NumbaError as error:
            if place := getattr(error, "loc", None):  # Some messages lack it, such as that of an undefined name.
                error.patch_message(f'{error}\nFile "{place.filename}", line {place.line}')
            raise
        finally:
            state.targetctx = context


class UnbuiltLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """IR that numba only links. It would optimise and assemble each function again with each of its callers."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)  # Only code that enters Python needs one.

    def _optimize_functions(self, module: Any) -> None:
        """numba would also build a pipeline for each function that is only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                manager, builder = self._codegen._function_pass_manager()
                manager.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        self.state.library = UnbuiltLibrary(self.state.targetctx.codegen(), "sordino")
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        replacements = {
            typed_passes.NopythonTypeInference: InferTypesAllowingViews,
            typed_passes.NativeLowering: LowerWithPlaces,
        }
        manager.passes = [(replacements.get(step, step), about) for step, about in manager.passes]
        manager.finalize()
        return [manager]


# No reference counts, no exception for a division by zero, and no reordering of sums: results keep their bits.
OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract", "nsz"}, "pipeline_class": Pipeline}
CALLEE_OPTIONS = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
