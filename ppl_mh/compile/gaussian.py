"""An exact draw of jointly Gaussian unknowns."""

from ppl_mh.algebra.arithmetic import sqrt
from ppl_mh.algebra.sums import total
from ppl_mh.algebra.terms import Array, index
from ppl_mh.compile.context import Context
from ppl_mh.compile.gradient import Reverse, stage_factors
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.staging import Stager
from ppl_mh.derive.pencils import Pencil
from ppl_mh.derive.precision import Precision
from ppl_mh.derive.steps import GaussianBlock
from ppl_mh.derive.transforms import assign

SMALLEST_PIVOT = 1e-13  # relative to its diagonal entry; below it, rounding decides the draw
MOST_SKIPS = 100  # in a row


def gaussian(context: Context, f: Routine, step: GaussianBlock) -> None:
    """x + Q⁻¹g + Q^(-1/2) z, with g the gradient at x: an error in Q barely moves the mean."""
    Q, n = step.precision, sum(v.array.size for v in step.variables)
    g, change = Array("gradient", (n,)), Array("change", (n,))
    slopes = {v.array: Array("d_" + v.name, v.array.shape) for v in step.variables}
    stager = Stager()
    rows = stage_factors(stager, step.factors)
    f.run(Reverse(stager, slopes).operations(rows, {}))
    places = {v: Q.places[v.array][v.indices] for v in step.variables}
    f.run(assign(v.indices, g[p], slopes[v.array][v.indices]) for v, p in places.items())
    if isinstance(Q, Precision):
        sound = _by_elimination(context, f, Q, g, change)
    else:
        sound = _by_eigenvectors(context, f, Q.pencil, g, change)
    # Q does not depend on the block, so staying put when it is near singular is a valid move.
    skipped = context.memory.state("skipped")[()]
    f.assign(skipped, f.call("select", sound, 0.0, f"{f.real(skipped)} + 1.0"))
    f.fail_unless(
        f"{f.real(skipped)} < {MOST_SKIPS}",
        f"The model does not determine some combination of {step.names}, so the target may be "
        "improper. Give them proper priors, drop a redundant predictor, or centre the predictors.",
    )
    with f.block(f"if {sound}"):
        f.run(assign(v.indices, v.element, v.element + change[p]) for v, p in places.items())


def _by_elimination(context: Context, f: Routine, Q: Precision, g: Array, change: Array) -> str:
    """Write the change, and return the test that it is sound."""
    f.run_staged(Q.fill)
    sizes = [f.argument((Q, name), name, getattr(Q, name)) for name in ("band", "width", "border")]
    arrays = map(f.pointer, (context.memory.rng, Q.packed, g, change, Array("work", (2 * g.size,))))
    pivot = f.let("pivot", f.call("bordered_normal", *arrays, *sizes))
    f.work += Q.packed.size * (Q.width + Q.border + 1) / 4
    f.wrote(change, Q.packed)
    return f"{pivot} > {SMALLEST_PIVOT}"


def _by_eigenvectors(context: Context, f: Routine, pencil: Pencil, g: Array, change: Array) -> str:
    (W, k, D), e = pencil, index("element", g.size)
    z, y = Array("noise", g.shape), Array("rotated", g.shape)
    n = f.argument((z, "size"), "n", z.size)
    f.line(f.call("fill_normal", f.pointer(context.memory.rng), f.pointer(z), n), z.size)
    f.wrote(z)
    rotate = assign((k,), y[k], total(W[e, k] * g[e], e) / D + z[k] / sqrt(D))
    f.run_staged([rotate, assign((e,), change[e], total(W[e, k] * y[k], k))])
    return f"{f.real(total(y[k] ** 2, k))} < {f.use('inf')}"
