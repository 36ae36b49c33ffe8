"""From a Python function to machine code.

numba types the function and lowers it to LLVM. The rest is done here, because numba would
optimise three times, add wrappers, and start its whole compiler just to load cached code.
Callers hold numba's compiler lock.
"""

import functools
import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import codegen, compiler, lowering, types
from numba.core import typed_passes as typed
from numba.core import untyped_passes as untyped
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing import Signature

from ppl_mh.kernels import loops


@functools.cache
def _codegen() -> codegen.JITCPUCodegen:
    """A target machine and a loader of our own, set up as numba sets up its own."""
    cpu_target.target_context  # noqa: B018 (making it registers numba's C maths functions)
    return codegen.JITCPUCodegen("ppl_mh")


def machine() -> llvm.TargetMachine:
    return _codegen()._tm


def processor() -> tuple[str, str, str]:
    """The platform, and the CPU's name and features."""
    return _codegen().magic_tuple()


class _Pipeline(compiler.CompilerBase):
    """The passes that loops over pointers need."""

    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("pointers")
        for step in (
            untyped.TranslateByteCode,
            untyped.FixupArgs,
            untyped.IRProcessing,
            untyped.GenericRewrites,
            untyped.ReconstructSSA,
            typed.NopythonTypeInference,
            typed.PreLowerStripPhis,
            typed.InlineOverloads,
            typed.IRLegalization,
            _Lowering,
        ):
            manager.add_pass(step)
        manager.finalize()
        return [manager]


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed.NativeLowering):
    _name = "ppl_mh_lowering"

    lowering_class: Any = None

    def run_pass(self, state: Any) -> bool:
        self.lowering_class = loops.TableLowering if state.library.has_table else lowering.Lower
        super().run_pass(state)
        state.cr = state.cr.fndesc
        return True


class _Collector(codegen.JITCodeLibrary):
    """Stands where numba expects a library, and keeps the modules unoptimised."""

    def __init__(self, name: str, has_table: bool) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)
        self.has_table = has_table
        self.modules: list[ir.Module] = []

    def add_ir_module(self, ir_module: ir.Module) -> None:
        self.modules.append(ir_module)

    def linked(self) -> llvm.ModuleRef:
        whole = self._final_module
        for module in self.modules:
            whole.link_in(llvm.parse_assembly(str(module)))
        for library in dict.fromkeys(self._linking_libraries):
            if library is not rtsys.library:
                whole.link_in(library._get_module_for_linking(), preserve=True)
        return whole


class Dependency:
    """What a call brings into its caller, in the shape of one of numba's libraries.

    `loaders` are run before numba loads a cached function that holds the call.
    """

    def __init__(self, bitcode: bytes | None, loaders: Iterable[Callable[[], object]]) -> None:
        self.bitcode = bitcode
        self._reload_init = set(loaders)

    def _ensure_finalized(self) -> None:
        pass

    def _get_module_for_linking(self) -> llvm.ModuleRef:
        return llvm.parse_bitcode(self.bitcode) if self.bitcode else llvm.parse_assembly("")


def is_unknown(function: Callable) -> bool:
    cpu_target.target_context.refresh()
    return cpu_target.typing_context._lookup_global(function) is None


def _c_type(context: Any, signature: Signature) -> ir.FunctionType:
    arguments = [context.get_data_type(t) for t in signature.args]
    return ir.FunctionType(context.get_data_type(signature.return_type), arguments)


def emit_call(
    context: Any, builder: ir.IRBuilder, symbol: str, signature: Signature, values: Iterable[Any]
) -> ir.Value:
    """Call a function made by `lower`."""
    models = context.data_model_manager
    callee = builder.module.globals.get(symbol)
    if callee is None:
        callee = ir.Function(builder.module, _c_type(context, signature), symbol)
        callee.attributes.add("nounwind")
    data = [models[t].as_data(builder, v) for t, v in zip(signature.args, values, strict=True)]
    return models[signature.return_type].from_data(builder, builder.call(callee, data))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """numba makes so many objects that searching them for cycles takes a fifth of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_collector_paused()
def lower(
    function: Callable,
    symbol: str,
    arguments: tuple[types.Type, ...],
    result: types.Type | None,
    fastmath: frozenset[str],
    inline: bool = False,
    has_table: bool = False,
) -> tuple[llvm.ModuleRef, Signature]:
    """An unoptimised module that exports the function under the C calling convention."""
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt = False
    flags.error_model = "numpy"
    flags.fastmath = FastMathOptions(set(fastmath))
    context, library = cpu_target.target_context, _Collector(symbol, has_table)
    lowered = compiler.compile_extra(
        cpu_target.typing_context,
        context,
        function,
        arguments,
        result,
        flags,
        {},
        library,
        _Pipeline,
    )
    signature = types.unliteral(lowered.restype)(*arguments)

    (module,) = (m for m in library.modules if lowered.mangled_name in m.globals)
    body = module.globals[lowered.mangled_name]
    body.attributes.add("alwaysinline")
    loops.hint_loops(body, has_masks="+avx512f" in processor()[2])
    entry = ir.Function(module, _c_type(context, signature), symbol)
    entry.attributes.add("nounwind")
    builder, models = ir.IRBuilder(entry.append_basic_block()), context.data_model_manager
    values = [models[t].from_data(builder, v) for t, v in zip(arguments, entry.args, strict=True)]
    _, value = context.call_conv.call_function(builder, body, lowered.restype, arguments, values)
    builder.ret(models[lowered.restype].as_data(builder, value))
    if inline:
        entry.attributes.add("alwaysinline")

    whole = library.linked()
    for item in (*whole.functions, *whole.global_variables):
        if not item.is_declaration and item.name != symbol:
            item.linkage = "internal"
    whole.verify()
    return whole, signature


def optimise(module: llvm.ModuleRef, vectorise: bool) -> None:
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.loop_interleaving = options.loop_unrolling = vectorise
    options.slp_vectorization = False
    passes = llvm.create_pass_builder(machine(), options)
    passes.getModulePassManager().run(module, passes)
    loops.remove_markers(module, llvm.create_pass_builder(machine(), options))


def imports(module: llvm.ModuleRef) -> list[str]:
    """The symbols that the module uses and does not define."""
    names = (i.name for i in (*module.functions, *module.global_variables) if i.is_declaration)
    return [name for name in names if not name.startswith("llvm.")]


@functools.cache
def load(code: bytes, symbol: str) -> int:
    """Load object code for good, and return the symbol's address."""
    engine = _codegen()._engine._ee
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(symbol)
