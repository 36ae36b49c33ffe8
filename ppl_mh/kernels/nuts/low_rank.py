"""The correlations that a diagonal metric leaves, and how many of them pay for themselves.

After scaling, let X and G be the covariances of the draws and of their gradients. The best
covariance Σ is the geometric mean of X and G⁻¹, that is, the solution of Σ G Σ = X. With few draws
in many dimensions it is found in the space that they and their gradients span.
"""

import math

from ppl_mh.kernels.linalg import cholesky
from ppl_mh.kernels.native import kernel, shift
from ppl_mh.kernels.nuts.chain import Chain, Vector, method
from ppl_mh.kernels.nuts.metric import moments
from ppl_mh.kernels.vectors import add, assign, clear, combine, dot, multiply, project

MIN_DRAWS = 6
RIDGE = 1e-11  # relative to the trace; leaves Σ = 1 in directions that no draw explored


def remember(chain: Chain) -> None:
    if chain.capacity:
        assign(_past(chain, 0), chain.point, 2 * chain.d)


def _past(chain: Chain, age: int) -> Vector:
    return shift(chain.history, (chain.iteration - age) % chain.capacity * 2 * chain.d)


@method("float64*(int64)")
def _scaled(chain: Chain, age: int) -> Vector:
    """An earlier position and gradient, centred and scaled."""
    d, past, mean, out = chain.d, _past(chain, age), moments(chain, chain.older), chain.candidate
    for i in range(d):
        out[i] = (past[i] - mean[i]) / chain.scale[i]
        out[d + i] = (past[d + i] - mean[d + i]) * chain.scale[i]
    return out


@method("int64(int64, int64)")
def _span(chain: Chain, first: int, last: int) -> int:
    """Find an orthonormal basis for some draws and their gradients, and return its size."""
    d, basis, weights = chain.d, chain.basis, chain.components
    if d <= 2 * (last - first):
        clear(basis, d * d)
        for i in range(d):
            basis[i * d + i] = 1.0
        return d
    m = 0
    for k in range(2 * first, 2 * last):
        row = shift(basis, m * d)
        assign(row, shift(_scaled(chain, k // 2), k % 2 * d), d)
        before = dot(row, row, d)
        project(weights, basis, row, m, d)
        multiply(weights, -1.0, m)
        combine(row, basis, weights, m, d)
        after = dot(row, row, d)
        if after > 1e-8 * before:
            multiply(row, 1.0 / math.sqrt(after), d)
            m += 1
    return m


@kernel("void(float64*, int64, float64*)")
def _orthogonalise(a: Vector, m: int, squares: Vector) -> None:
    """Rotate pairs of rows until all are orthogonal (Hestenes 1958), and give their squared norms.

    This keeps a'a, so the rows end as its eigenvectors and the squares as its eigenvalues.
    """
    rotated = True
    for _ in range(30):
        for j in range(m):
            squares[j] = dot(shift(a, j * m), shift(a, j * m), m)
        if not rotated:
            break
        rotated = False
        for j in range(m):
            for k in range(j):
                x, y = shift(a, j * m), shift(a, k * m)
                product = dot(x, y, m)
                if product * product > 1e-12 * squares[j] * squares[k]:
                    rotated = True
                    cot = (squares[k] - squares[j]) / (2.0 * product)
                    tan = math.copysign(1.0, cot) / (abs(cot) + math.sqrt(1.0 + cot * cot))
                    cos = 1.0 / math.sqrt(1.0 + tan * tan)
                    for i in range(m):
                        x[i], y[i] = cos * (x[i] - tan * y[i]), cos * (y[i] + tan * x[i])
                    squares[j] -= tan * product
                    squares[k] += tan * product


@method("int64(int64, int64)")
def _find_axes(chain: Chain, first: int, last: int) -> int:
    """Put the eigenvectors of Σ in `axes` and return their number."""
    d, m, row = chain.d, _span(chain, first, last), chain.components
    X = chain.matrices
    G, M = shift(X, m * m), shift(X, 2 * m * m)
    clear(X, 3 * m * m)
    trace = 0.0
    for age in range(first, last):
        pair = _scaled(chain, age)
        for half in range(2):
            project(row, chain.basis, shift(pair, half * d), m, d)
            trace += dot(row, row, m)
            for j in range(m):
                add(shift(X, (half * m + j) * m), row[j], row, m)

    for j in range(m):
        X[j * m + j] += RIDGE * trace
        G[j * m + j] += RIDGE * trace
    if math.isnan(cholesky(X, X, m) + cholesky(G, G, m)):
        return 0

    # With X = LL' and G = KK', Σ = L (M'M)^(-1/2) L' for M = K'L.
    for i in range(m):
        for j in range(i + 1):
            add(shift(M, j * m), G[i * m + j], shift(X, i * m), m)
    _orthogonalise(M, m, row)
    for j in range(m):
        project(shift(G, j * m), X, shift(M, j * m), m, m)
        multiply(shift(G, j * m), row[j] ** -0.75, m)
    _orthogonalise(G, m, row)

    clear(chain.axes, m * d)
    for j in range(m):
        combine(shift(chain.axes, j * d), chain.basis, shift(G, j * m), m, d)
        multiply(shift(chain.axes, j * d), 1.0 / math.sqrt(row[j]), d)
    return m


@method("void(int64, int64)")
def _measure_axes(chain: Chain, m: int, n: int) -> None:
    """Set each axis's stretch from the last n draws, as if it were a coordinate."""
    along, xx = chain.components, chain.matrices
    gg, xg = shift(xx, m), shift(xx, 2 * m)
    clear(xx, 3 * m)
    for age in range(n):
        pair = _scaled(chain, age)
        project(along, chain.axes, pair, m, chain.d)
        project(chain.work, chain.axes, shift(pair, chain.d), m, chain.d)
        for k in range(m):
            x, g = along[k], chain.work[k]
            xx[k] += x * x
            gg[k] += g * g
            xg[k] += x * g
    chain.misfit = 0.0
    for k in range(m):
        chain.stretch[k] = math.sqrt(math.sqrt(xx[k] / gg[k])) - 1.0
        chain.misfit += (1.0 + xg[k] / math.sqrt(xx[k] * gg[k])) / m


@method("void(int64)")
def _choose_rank(chain: Chain, m: int) -> None:
    """Sort the axes by their effect, and keep as many as make a trajectory cheapest."""
    d, stretch = chain.d, chain.stretch
    least, unseen = math.inf, 1.0 if m == d else 1.5  # the stretch assumed outside the subspace
    for rank in range(m + 1):
        longest, shortest, effect, chosen = unseen, 1.0 / unseen, 1.0, rank
        for k in range(rank, m):
            length = 1.0 + stretch[k]
            longest, shortest = max(longest, length), min(shortest, length)
            if max(length, 1.0 / length) > effect:
                effect, chosen = max(length, 1.0 / length), k
        # The shortest axis limits the step and the longest sets the distance to go.
        cost = step_cost(chain, rank) * (longest / shortest) ** 0.7
        if cost < least:
            least, chain.rank = cost, rank
        if chosen != rank:
            stretch[rank], stretch[chosen] = stretch[chosen], stretch[rank]
            a, b = shift(chain.axes, rank * d), shift(chain.axes, chosen * d)
            for i in range(d):
                a[i], b[i] = b[i], a[i]


def step_cost(chain: Chain, rank: int) -> float:
    """The operations in a leapfrog step. Starting a loop counts as a few dozen."""
    return 2.0 * chain.cost + 20.0 * chain.d + 300.0 + rank * (4.0 * chain.d + 60.0)


@method("int64(float64)")
def fit_axes(chain: Chain, budget: float) -> int:
    """Refit from as many draws as a budget of operations allows, and count the axes found."""
    d, n = chain.d, min(chain.older_count, chain.capacity)
    while n >= MIN_DRAWS:
        m = min(d, 2 * n)
        # A fit in a subspace seldom gains much, so it gets less of the budget.
        if m * (40.0 * m * m + 8.0 * n * d) <= (budget if m == d else 0.2 * budget):
            break
        n = n * 3 // 4
    if n < MIN_DRAWS:
        return 0
    # Axes found from few draws fit their noise, so others measure them.
    held_out = min(n // 4, 20) if n < 4 * d else 0
    m = _find_axes(chain, held_out, n)
    _measure_axes(chain, m, held_out if held_out else n)
    chain.rank = 0
    for k in range(m):
        if not -1.0 < chain.stretch[k] < math.inf:
            return 0
    _choose_rank(chain, m)
    return m
