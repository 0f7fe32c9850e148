"""Compiles a kernel and all that it calls as one unit.

Left to itself, Numba optimises each function and makes its machine code, then does both again inside each caller, so
the work multiplies with the depth of the calls. Here a subroutine is only translated to LLVM's language. The entry that
needs it optimises it once.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import compiler
from numba.core import typed_passes as typed
from numba.core import untyped_passes as untyped
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

# No reference counting: kernels allocate nothing. No fastmath: NaN marks a missing value.
FLAGS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Part(JITCodeLibrary):
    """The code of one function as it was written."""

    def add_llvm_module(self, ll_module: Any) -> None:
        self._final_module.link_in(ll_module)

    def finalize(self) -> None:
        self._finalized = True

    def with_callees(self) -> list[JITCodeLibrary]:
        return [self, *dict.fromkeys(self._linking_libraries)]


class _Whole(_Part):
    def finalize(self) -> None:
        module = self._final_module
        entries = {function.name for function in module.functions if not function.is_declaration}
        for library in self.with_callees()[1:]:
            module.link_in(library._final_module, preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.name not in entries:
                function.linkage = binding.Linkage.internal
        _optimize(module, self._codegen._tm)
        self._finalize_final_module()


def _optimize(module: Any, machine: Any) -> None:
    """The kernels are vectorised and unrolled by hand. A first sweep clears away the packing of their tuples."""
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    sweep = binding.create_new_module_pass_manager()
    sweep.add_sroa_pass()
    sweep.add_instruction_combine_pass()
    sweep.add_simplify_cfg_pass()
    sweep.add_dead_arg_elimination_pass()
    sweep.run(module, binding.create_pass_builder(machine, options))
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)


class _Compiler(compiler.CompilerBase):
    """Numba's own passes, less those for what no kernel has: closures, `with`, literal arguments, array expressions."""

    def define_pipelines(self) -> list[PassManager]:
        passes = PassManager("kernel")
        for each in (
            untyped.TranslateByteCode, untyped.FixupArgs, untyped.IRProcessing, untyped.GenericRewrites,
            untyped.ReconstructSSA, typed.NopythonTypeInference, typed.PreLowerStripPhis, typed.IRLegalization,
            typed.NativeLowering, typed.NoPythonBackend,
        ):  # fmt: skip
            passes.add_pass(each)
        passes.finalize()
        return [passes]


class EntryCompiler(compiler.Compiler):
    def __init__(self, typing: Any, target: Any, library: None, *arguments: Any) -> None:
        whole = _Whole(target.codegen(), "entry")
        whole.enable_object_caching()
        super().__init__(typing, target, whole, *arguments)


@cache
def _translated(function: Callable[..., Any], kinds: tuple[Any, ...], is_inlined: bool) -> Any:
    flags = compiler.Flags()
    options = {"nopython": True, "no_cpython_wrapper": True, "forceinline": is_inlined, **FLAGS}
    cpu_target.options.parse_as_flags(flags, options)
    flags.no_compile = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Part(target.codegen(), function.__name__)
    result = compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library, _Compiler)
    if not is_inlined:  # or LLVM makes one vast function of them all, and takes three times as long over it
        library.get_function(result.fndesc.llvm_func_name).add_function_attribute("noinline")
    return result


def declare(name: Callable[..., Any], choose: Callable[..., Callable[..., Any]], is_inlined: bool) -> None:
    """Let kernels call `name`, with positional arguments. It runs the function that `choose` gives for their types."""

    def translated(kinds: tuple[Any, ...]) -> Any:
        return _translated(choose(*kinds), tuple(map(types.unliteral, kinds)), is_inlined)

    class Template(AbstractTemplate):
        key = name

        def generic(self, kinds: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return None if keywords else translated(kinds).signature

    infer_global(name, types.Function(Template))

    @lower_builtin(name, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        callee = translated(signature.args)
        context.add_linking_libs(callee.library.with_callees())
        return context.call_internal(builder, callee.fndesc, signature, arguments)
