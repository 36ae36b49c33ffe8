"""What LLVM is told about loops and pointers, so that it vectorises well and compiles quickly."""

from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import cgutils, lowering, types
from numba.core.ir import Arg, Expr
from numba.core.ir_utils import get_definition, guard

# LLVM takes each result of a `noalias` function for a separate object. Showing it to a second
# function keeps its contents visible to the world. Both get their bodies after optimisation.
_MARKERS = """
define linkonce_odr ptr @ppl_mh_separate(ptr %p) alwaysinline { ret ptr %p }
define linkonce_odr void @ppl_mh_expose(ptr %p) alwaysinline { ret void }
"""


class TableLowering(lowering.Lower):
    """Lowers a routine, given that different entries of its table never overlap.

    This covers the first pointer made from each `A[constant]` before any branch or loop.
    """

    def init(self) -> None:
        super().init()
        self.entries: set[int] = set()

    def _entry(self, call: Any) -> int | None:
        if not (isinstance(call, Expr) and call.op == "call" and len(call.args) == 1):
            return None
        item = guard(get_definition, self.func_ir, call.args[0])
        if not (isinstance(item, Expr) and item.op == "static_getitem"):
            return None
        return (
            item.index if isinstance(guard(get_definition, self.func_ir, item.value), Arg) else None
        )

    def lower_assign(self, ty: types.Type, inst: Any) -> ir.Value:
        value, builder = super().lower_assign(ty, inst), self.builder
        if not isinstance(ty, types.CPointer) or builder.block is not self.blkmap[self.firstblk]:
            return value
        entry = self._entry(inst.value)
        if entry is None or entry in self.entries:
            return value
        self.entries.add(entry)
        pointer = cgutils.voidptr_t
        separate, expose = (
            cgutils.get_or_insert_function(self.module, ir.FunctionType(result, [pointer]), name)
            for name, result in (("ppl_mh_separate", pointer), ("ppl_mh_expose", ir.VoidType()))
        )
        separate.return_value.add_attribute("noalias")
        marked = builder.call(separate, [builder.bitcast(value, pointer)])
        builder.call(expose, [marked])
        return builder.bitcast(marked, value.type)


def remove_markers(module: llvm.ModuleRef, passes: llvm.PassBuilder) -> None:
    module.link_in(llvm.parse_assembly(_MARKERS))
    manager = llvm.create_new_module_pass_manager()
    manager.add_always_inliner_pass()
    manager.run(module, passes)


class _LoopId(ir.MDValue):
    """A loop's metadata starts with a reference to itself, so it cannot be compared by content."""

    __eq__, __hash__ = object.__eq__, object.__hash__


def hint_loops(function: ir.Function, has_masks: bool) -> None:
    """Forbid unrolling, which costs compile time, and mask the loops marked by `short_loop`."""
    module = function.module
    plain = [module.add_metadata(["llvm.loop.unroll.runtime.disable"])]
    masked = [
        module.add_metadata(["llvm.loop.vectorize.predicate.enable", cgutils.true_bit]),
        module.add_metadata(["llvm.loop.interleave.count", cgutils.int32_t(1)]),
    ]
    order = {block: k for k, block in enumerate(function.blocks)}
    loops: dict[ir.Block, list[ir.Block]] = {}
    for block in function.blocks:
        for target in block.terminator.operands:
            if isinstance(target, ir.Block) and order[target] <= order[block]:
                loops.setdefault(target, []).append(block)
    short = {k for block, k in order.items() if has_masks and hasattr(block, "in_short_loop")}
    for header, latches in loops.items():  # inner loops close first
        inside = {k for k in short if order[header] <= k <= order[latches[-1]]}
        short -= inside
        loop = _LoopId(module, (), name=str(len(module.metadata)))
        loop.operands = (loop, *plain, *(masked if inside else ()))
        for latch in latches:
            latch.terminator.set_metadata("llvm.loop", loop)
