"""What each kind of statement means, as text and as sympy objects."""

import numpy as np
import pytest
import sympy as sp
from pytest import approx
from scipy.stats import norm
from sympy import IndexedBase, Sum

import ppl_mh as mh
from ppl_mh import Normal
from tests.language.joints import defined, joint, log_p, refusal, shapes

a, b, c, w, x, K, L = sp.symbols("a b c w x K L")
g, h, mu, s, v, y = sp.symbols("g h mu s v y", cls=IndexedBase)
i, j, k, t = mh.indices("i j k t")
Y = [0.5, -1.0, 2.0, 0.3]


def both(text, objects):
    return pytest.mark.parametrize("model", [text, objects], ids=["text", "sympy"])


@both("y[i] ~ Normal(a, 2); a ~ Normal(0, 3)", {y[i]: Normal(a, 2), a: Normal(0, 3)})
def test_a_variable_is_observed_if_it_is_in_the_data(model):
    expected = norm.logpdf(1, 0, 3) + norm.logpdf(Y, 1, 2).sum()
    fitted, prior = joint(model, {"y": Y}), joint(model, indices={"i": 4})
    assert log_p(fitted, a=1) == approx(expected) == log_p(prior, a=1, y=Y)
    assert fitted.notes == ("Observed: y (4 values).",) and prior.notes == ()


@both(
    "h[t] = w + b*h[t-1]; h[0] = 1; w in Reals; b in Reals",
    {h[t]: w + b * h[t - 1], h[0]: 1, w: sp.Reals, b: sp.Reals},
)
def test_a_definition_may_recurse(model):
    assert defined(joint(model, indices={"t": 4}), "h", w=1, b=2).tolist() == [1, 3, 7, 15]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("h[0] = a; h[t+1] = 2*h[t] where t < 3", [3, 6, 12, 24]),
        ("h[3] = a; h[t] = h[t+1] + t", [6, 6, 5, 3]),
        ("h[0] = a; h[1] = 1; h[t] = h[t-1] + h[t-2]", [3, 1, 4, 5]),
        ("h[0] = a; h[t] = e[t-1]; e[t] = h[t] + y[t]", [3, 3.5, 2.5, 4.5]),
        ("h[t] = a + Sum(h[u], (u, 0, t - 1))", [3, 6, 12, 24]),
        ("h[t] = a where y[t] < 0; h[t] = t where y[t] >= 0", [0, 3, 2, 3]),
        ("h[t] = a*e[t]; e[0] = 1; e[t] = e[t-1]*y[t]", [3, -3, -6, -1.8]),
        ("h[t] = a*Product(y[u], (u, 0, t))", [1.5, -1.5, -3, -0.9]),
    ],
)
def test_recursions(text, expected):
    model = joint("a in Reals; " + text, {"y": Y}, indices={"t": 4})
    assert defined(model, "h", a=3) == approx(expected)


def test_a_recursion_on_two_axes():
    text = "a in Reals; h[0,j] = a; h[i,0] = a where i > 0; h[i,j] = h[i-1,j] + h[i,j-1]"
    pascal = defined(joint(text, indices={"i": 3, "j": 4}), "h", a=1)
    assert pascal.tolist() == [[1, 1, 1, 1], [1, 2, 3, 4], [1, 3, 6, 10]]


def test_an_array_with_a_fixed_element():
    model = joint("v[0] = 0; v[k] ~ Normal(0, 1); y[k] ~ Normal(v[k], 1)", {"y": Y})
    expected = norm.logpdf([1, 2, 3]).sum() + norm.logpdf(Y, [0, 1, 2, 3]).sum()
    assert log_p(model, v_free=[1, 2, 3]) == approx(expected)
    assert defined(model, "v", v_free=[1, 2, 3]).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("text", "objects", "inside", "outside"),
    [
        ("Reals", sp.Reals, [-1e9, 0.5], []),
        ("Integers", sp.Integers, [-7, 3], [0.5]),
        ("Naturals", sp.Naturals, [1], [0]),
        ("Interval(0, oo)", sp.Interval(0, sp.oo), [1e-9], [-1e-9]),
        ("Interval(-1, K)", sp.Interval(-1, K), [-0.9, 2.9], [-1.1, 3.1]),
        ("Range(K)", sp.Range(K), [0, 2], [-1, 3, 0.5]),
        ("Range(2, 5)", range(2, 5), [2, 4], [1, 5]),
        ("Range(1, 8, 3)", sp.Range(1, 8, 3), [1, 4, 7], [2, 8]),
        ("FiniteSet(-1, 1)", sp.FiniteSet(-1, 1), [-1, 1], [0]),
        ("FiniteSet(0.5, 2)", {0.5, 2}, [0.5, 2], [1]),
    ],
)
def test_an_unknown_is_flat_on_its_set(text, objects, inside, outside):
    for statements in (f"x in {text}", {x: objects}):
        model = joint(statements, {"K": 3})
        assert [log_p(model, x=value) for value in inside] == [0] * len(inside)
        assert [log_p(model, x=value) for value in outside] == [-np.inf] * len(outside)


@both("v[i,k] in Simplex", {v[i, k]: mh.Simplex})
def test_a_simplex_is_over_the_last_index(model):
    (variable,) = joint(model, indices={"i": 2, "k": 3}).variables
    assert (variable.space, variable.array.shape) == ("simplex", (2, 3))


@both(
    "b in Reals; y[t] ~ Normal(b*y[t-K], 1) where t >= K; y[t] ~ Normal(0, 5) where t < K",
    {b: sp.Reals, y[t]: [Normal(b * y[t - K], 1).where(t >= K), Normal(0, 5).where(t < K)]},
)
def test_where(model):
    expected = norm.logpdf(Y[:2], 0, 5).sum() + norm.logpdf(Y[2:], np.multiply(Y[:2], 3)).sum()
    assert log_p(joint(model, {"y": Y, "K": 2}), b=3) == approx(expected)


@both(
    "b in Reals; y[i] ~ Normal(b, v[i]) where g[i] == 1",
    {b: sp.Reals, y[i]: Normal(b, v[i]).where(sp.Eq(g[i], 1))},
)
def test_rows_outside_a_where_are_not_looked_at(model):
    data = {"y": Y, "g": [1, 0, 0, 1], "v": [1, 0, -1, 2]}
    assert log_p(joint(model, data), b=1) == approx(norm.logpdf([0.5, 0.3], 1, [1, 2]).sum())


@pytest.mark.parametrize(
    ("statements", "require"),
    [
        ("mu[k] in Reals; require mu[0] < mu[1] < mu[2]", ()),
        ("mu[k] in Reals; require mu[k-1] < mu[k] where k > 0", ()),
        ("mu[k] in Reals", "mu[0] < mu[1] and mu[1] < mu[2]"),
        ({mu[k]: sp.Reals}, [mu[0] < mu[1], mu[1] < mu[2]]),
    ],
)
def test_require(statements, require):
    model = joint(statements, require=require, indices={"k": 3})
    assert log_p(model, mu=[1, 2, 3]) == 0
    assert log_p(model, mu=[2, 1, 3]) == log_p(model, mu=[1, 3, 2]) == -np.inf


def test_in_is_flat_on_the_triangle_and_uniform_normalises():
    flat = joint("a in Interval(0, 1); b in Interval(0, 1 - a)")
    normalised = joint({a: mh.Uniform(0, 1), b: mh.Uniform(0, 1 - a)})
    assert log_p(flat, a=0.75, b=0.1) == 0
    assert log_p(normalised, a=0.75, b=0.1) == approx(np.log(4))
    assert log_p(flat, a=0.75, b=0.3) == log_p(normalised, a=0.75, b=0.3) == -np.inf


def test_raw_terms_add_to_the_statements():
    model = joint("x ~ Exponential(1)", logp=2 * sp.log(x), energy="x^2")
    assert log_p(model, x=3) == approx(-3 + 2 * np.log(3) - 9)


def test_with_no_statements_assumptions_give_the_support():
    r, n = sp.Symbol("r", positive=True), sp.Symbol("n", integer=True, nonnegative=True)
    p = IndexedBase("p", negative=True)
    model = joint(None, {"c": 2, "y": Y}, logp=-c * r - n - x**2 + Sum(p[i] * y[i], i))
    point = {"r": 1, "n": 0, "x": -2, "p": [-1] * 4}
    assert log_p(model, **point) == approx(-6 - sum(Y))
    for change in ({"r": 0}, {"n": -1}, {"n": 0.5}, {"p": [1] * 4}):
        assert log_p(model, **point | change) == -np.inf


def test_assumptions_narrower_than_the_support_are_an_error():
    r = sp.Symbol("r", positive=True)
    assert "r is assumed positive" in refusal({r: Normal(0, 1)})
    assert "r is assumed positive" in refusal({x: Normal(r, 1)}, {"r": -1})
    assert "r is assumed positive" in refusal({x: Normal(0, 1), r: x - 1}, logp=-sp.Abs(r))
    assert "assumed integer" in refusal({sp.Symbol("n", integer=True): mh.Gamma(1, 1)})
    assert shapes(joint({r: mh.Gamma(1, 1), sp.Symbol("q", positive=True): r**2 + 1})) == {"r": ()}


@pytest.mark.parametrize(
    "index", [sp.Symbol("n"), sp.Symbol("n", integer=True), sp.Idx("n"), sp.Idx("n", 4)]
)
def test_ordinary_sympy_indices_with_inclusive_limits(index):
    model = joint(None, {"y": Y}, logp=-Sum((x - y[index]) ** 2, (index, 1, 2)))
    assert log_p(model, x=1) == -5
    stated = joint({x: sp.Reals, y[index]: Normal(x, 1)}, {"y": Y})
    assert log_p(stated, x=1) == approx(norm.logpdf(Y, 1).sum())


def test_where_an_index_gets_its_length():
    three, named = mh.indices(m=3, n="K")
    assert shapes(joint({s[three, named]: sp.Range(2)}, {"K": 5})) == {"s": (3, 5)}
    assert shapes(joint("s[m,n] in Reals", {"K": 5}, indices={"m": 3, "n": "K"})) == {"s": (3, 5)}
    model = joint(
        "v[k] in Reals; y[i] ~ Normal(Sum(X[i,k]*v[k], k), 1)", {"X": np.eye(4, 2), "y": Y}
    )
    assert shapes(model) == {"v": (2,)}
    assert shapes(joint(logp=-(v[0] ** 2) - v[2] ** 2 - v[1] ** 2)) == {"v": (3,)}


@both(
    "s[i] in Reals; c = Sum(s[i]*s[(i+1) % L], i)",
    {s[i]: sp.Reals, c: Sum(s[i] * s[(i + 1) % L], i)},
)
def test_a_torus(model):
    assert defined(joint(model, {"L": 3}, indices={"i": "L"}), "c", s=[1, 2, 3]) == 11


@both(
    "v[t] ~ Normal(v[t-1], 1); v[0] ~ Normal(0, 9)", {v[t]: Normal(v[t - 1], 1), v[0]: Normal(0, 9)}
)
def test_an_element_stated_on_its_own_is_left_out_of_the_general_statement(model):
    expected = norm.logpdf(Y[0], 0, 9) + norm.logpdf(np.diff(Y)).sum()
    assert log_p(joint(model, indices={"t": 4}), v=Y) == approx(expected)


def test_a_subscript_that_is_not_bare_leaves_the_lengths_apart():
    text, lengths = "c[m] in Reals; h[3] = 9; h[k] = c[k]", {"m": 3, "k": 4}
    assert "m and k both subscript c" in refusal(text, indices=lengths)
    model = joint(text.replace("c[k]", "c[k + 0]"), indices=lengths)
    assert defined(model, "h", c=[1, 2, 3]).tolist() == [1, 2, 3, 9]


def test_a_sum_inside_a_definition_does_not_capture_an_index():
    text = "v[i] in Reals; e[j] = Sum(v[i]*(i < j), i); h[i] = e[i]"
    assert defined(joint(text, indices={"i": 3, "j": 3}), "h", v=[1, 2, 4]).tolist() == [0, 1, 3]


def test_data_stays_symbolic():
    rho, z = sp.symbols("rho z")
    model = mh.Model(logp=-(x**2) / 2 + rho * x * z - z**2 / 2, data={"rho": 0.5})
    assert model.conditional(x) == Normal(rho * z, 1)


def test_an_indicator_counts_as_0_or_1():
    model = joint({x: sp.Reals, c: Sum(mh.indicator(y[i] > x), i)}, {"y": Y})
    assert defined(model, "c", x=0.4) == 2


@pytest.mark.parametrize(
    ("text", "objects", "message"),
    [
        ("x ~ Normal(sigma, 1)", {x: Normal(sp.Symbol("sigma"), 1)}, "did you mean sigma0"),
        (
            "x in Reals; y[i] ~ Normal(x, g[i])",
            {x: sp.Reals, y[i]: Normal(x, g[i])},
            "two lengths: 4 from y and 3 from g",
        ),
        ("x ~ Normal(y[4], 1)", {x: Normal(y[4], 1)}, "must be in 0..3, but is 4"),
        ("x ~ Normal(y[-1], 1)", {x: Normal(y[-1], 1)}, "must be in 0..3, but is -1"),
        ("v[i] ~ Normal(y[i] + v[i-1], 1)", {v[i]: Normal(y[i] + v[i - 1], 1)}, "is -1 for i = 0"),
        ("x in Range(5); c = y[x]", {x: sp.Range(5), c: y[x]}, "may be 4"),
        ("x in Reals; c = y[x]", {x: sp.Reals, c: y[x]}, "must be a whole number"),
        (
            "v[i] ~ Normal(y[i], 1); x ~ Normal(v[i], 1)",
            {v[i]: Normal(y[i], 1), x: Normal(v[i], 1)},
            "index i is neither on the left nor summed",
        ),
        ("x ~ Normal(y[i], 1)", {x: Normal(y[i], 1)}, "index i is neither on the left nor summed"),
        (
            "x ~ Normal(0, 1); x in Reals",
            {x: [Normal(0, 1), sp.Reals]},
            "x is also stated in `x ~ Normal(0, 1)`",
        ),
        (
            "v[i] ~ Normal(y[i], 1) where i < 3; v[i] ~ Normal(0, 1) where i > 1",
            {v[i]: [Normal(y[i], 1).where(i < 3), Normal(0, 1).where(i > 1)]},
            "v[2] is also stated",
        ),
        (
            "v[i] ~ Normal(y[i], 1) where i > 0",
            {v[i]: Normal(y[i], 1).where(i > 0)},
            "no statement covers v[0]",
        ),
        (
            "x in Reals; h[i] = y[i] where i > 0; c = x*h[0]",
            {x: sp.Reals, h[i]: (y[i], i > 0), c: x * h[0]},
            "no statement defines",
        ),
        ("v[i] ~ Normal(0, 1)", {v[i]: Normal(0, 1)}, "nothing gives the index i a length"),
        (
            "x in Reals; y[i] ~ Normal(0, 1) where x > 0",
            {x: sp.Reals, y[i]: Normal(0, 1).where(x > 0)},
            "only indices and data",
        ),
        ("x in Reals; y[i] = x", {x: sp.Reals, y[i]: x}, "both defined and supplied"),
        ("x ~ Normal(y, 1)", {x: Normal(sp.Symbol("y"), 1)}, "y takes 1 subscript"),
        ("x in Reals; a = b + x; b = a", {x: sp.Reals, a: b + x, b: a}, "circular"),
        ("y[i] ~ Normal(0, 1)", {y[i]: Normal(0, 1)}, "no unknowns"),
        ("chain in Reals", {sp.Symbol("chain"): sp.Reals}, "ArviZ keeps the name"),
        ("x ~ Normal(log(y[1]), 1)", {x: Normal(sp.log(y[1]), 1)}, "negative number -1"),
    ],
)
def test_errors(text, objects, message):
    data = {"y": Y, "g": [1, 2, 3], "sigma0": 1}
    assert message in refusal(text, data)
    assert message in refusal(objects, data)


def test_python_slips_are_explained():
    assert "sympy.Eq" in refusal({x: sp.Reals}, require=[x == 1])
    assert "a key must be a symbol" in refusal({x + 1: Normal(0, 1)})
    assert "goes in logp=" in refusal(-(x**2))
    assert "no definition" in refusal(logp=sp.Function("f")(x))
    assert "empty" in refusal()


FIELD = "s[i] in FiniteSet(-1, 1); beta ~ Gamma(2, 4); agree = Sum(s[i]*s[(i+1) % 4], i)"


@pytest.mark.parametrize(
    "energy",
    [
        "-beta*agree",
        "-Sum(beta*s[i]*s[(i+1) % 4], i)",
        "-agree/beta",
        "-agree + beta*Sum(s[i], i)",
        "beta*(1 - agree)",
        "Sum((s[i] - beta)^2, i)",
        "-Sum(Piecewise((beta, s[i] == s[(i+1) % 4]), (0, True)), i)",
    ],
)
@pytest.mark.parametrize("data", [{}, {"s": [1, 1, -1, 1]}], ids=["latent", "observed"])
def test_an_energy_with_an_unknown_coefficient_is_refused(energy, data):
    message = refusal(FIELD, data, energy=energy, indices={"i": 4})
    assert "Z(beta)" in message and "field s" in message and "logp" in message
    assert "beta" in shapes(joint(FIELD, data, logp=f"-({energy})", indices={"i": 4}))


@pytest.mark.parametrize("prior", ["in Range(1, 4)", "in FiniteSet(0.1, 0.5)", "~ Poisson(2)"])
def test_so_is_one_with_a_discrete_coefficient(prior):
    text = FIELD.replace("~ Gamma(2, 4)", prior)
    for data in ({}, {"s": [1, 1, -1, 1]}):
        assert "Z(beta)" in refusal(text, data, energy="-beta*agree", indices={"i": 4})


def test_so_is_one_over_an_image_that_has_no_statement():
    energy = "-beta*Sum(s[i] == s[i+1], (i, 0, 2))"
    assert "Z(beta)" in refusal("beta ~ Gamma(2, 4)", {"s": [0, 0, 1, 1]}, energy=energy)
    assert shapes(joint(None, {"s": [0, 0, 1, 1]}, energy="Sum((s[i] - m)^2, i)")) == {"m": ()}


def test_energies_that_lack_no_normaliser():
    given = joint(FIELD, {"beta": 0.3}, energy="-beta*agree", indices={"i": 4})
    assert log_p(given, s=[1, 1, 1, 1]) - log_p(given, s=[1, 1, -1, -1]) == approx(1.2)
    assert len(joint(FIELD, energy="beta^2 - agree", indices={"i": 4}).variables) == 2
    assert len(joint(energy="x^2*y^2 + x^2 + y^2").variables) == 2
    assert len(joint("a in Range(2); b in Range(2)", energy="-a*b").variables) == 2
    layers = "v[i] in Range(2); h[i] in Range(2)"
    assert len(joint(layers, energy="Sum(v[i]*h[i], i)", indices={"i": 2}).variables) == 2


@pytest.mark.parametrize(
    ("step", "hull"),
    [
        ("z[t] ~ DiscreteUniform(z[t-1], 3)", (0, 3)),
        ("z[t] ~ DiscreteUniform(z[t-1], z[t-1] + 1)", (0, np.inf)),
        ("z[t] ~ DiscreteUniform(z[t-1] - 1, 3)", (-np.inf, 3)),
        ("z[t] in Range(z[t], 4)", (-np.inf, 3)),  # no induction: it reads no earlier element
    ],
)
def test_bounds_may_read_earlier_elements(step, hull):
    (z,) = joint(f"z[0] ~ Bernoulli(0.5); {step}", indices={"t": 5}).variables
    assert (z.array.low, z.array.high) == hull


@pytest.mark.parametrize(("start", "low"), [("0", 0), ("-2", -2), ("2*w", -np.inf)])
def test_bounds_may_read_a_defined_start(start, low):
    text = f"w in Integers; z[0] = {start}; z[t] ~ DiscreteUniform(z[t-1], 3)"
    (z,) = (v.array for v in joint(text, indices={"t": 5}).variables if v.name != "w")
    assert (z.low, z.high) == (low, 3)
