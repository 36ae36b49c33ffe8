"""What the steps of one program share while it is being written."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from ppl_mh.algebra.terms import Array, Term, count
from ppl_mh.compile.memory import Memory
from ppl_mh.compile.program import Statistic
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.source import Scope
from ppl_mh.derive.steps import Plan


@dataclass
class Context:
    plan: Plan
    memory: Memory
    warmup: int
    target_accept: float | None
    search: bool  # whether NUTS may look for a better mode than the start's
    routines: list[Routine] = field(default_factory=list)
    statistics: dict[str, Statistic] = field(default_factory=dict)
    reported: dict[str, Term] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.nans = self.statistic("nan_rejections", "int64")

    def routine(self, name: str) -> Routine:
        self.routines.append(Routine(self.memory, f"{name}_{len(self.routines)}"))
        return self.routines[-1]

    def statistic(self, name: str, dtype: str = "float64") -> Term:
        array = self.memory.state(name)
        self.reported[name] = array[()]
        self.statistics[name] = Statistic(self.memory.buffer(array), 0, dtype)
        return array[()]

    def warming(self, f: Routine) -> str:
        return f"iteration < {f.argument('warmup', 'warmup', self.warmup)}"

    def count_nan(self, f: Routine, value: str) -> None:
        f.line(f"{f.place(self.nans)} += {value} != {value}")

    @contextmanager
    def sites(self, f: Routine, indices: tuple[Term, ...], *writes: Array) -> Iterator[None]:
        """Each site in index order, or the one that was chosen at random."""
        with ExitStack() as stack:
            for n, i in enumerate(indices):
                if not self.plan.random_order:
                    stack.enter_context(f.loop(i, writes))
                    continue
                stride = f.argument((indices, n, "stride"), "stride", count(indices[n + 1 :]))
                length = f.argument((i, "stop"), f"n_{i.name}", i.range.stop)
                scope = Scope({i: f.let(i.name, f"site // {stride} % {length}")}, set(writes))
                stack.enter_context(f.block("if site >= 0", scope))
            yield
