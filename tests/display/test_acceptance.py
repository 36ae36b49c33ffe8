"""The acceptance probability is min(1, π(x')q(x|x') / π(x)q(x'|x)), as an object and as text."""

import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import ppl_mh as mh
from ppl_mh.display import ratio
from tests.display.checks import formulas, text_reader
from tests.display.reading import from_sympy
from tests.display.states import log_joint, named_values, possible_state
from tests.display.test_conditionals import DATA, MODELS, model

Q = np.array([[0, 0.5, 0.5], [0.2, 0.3, 0.5], [0.9, 0.1, 0]])
GAMMA, COUNT = "r in Interval(0, oo); logp = 2*log(r) - r", "N ~ Poisson(L)"
# The model, the element, the proposal, and the proposal again: a scipy law or a map, from x.
CASES = [
    (GAMMA, "r", "LogNormal(log(r), J)", lambda x, v: stats.lognorm(0.7, scale=x)),
    (GAMMA, "r", None, lambda x, v: stats.norm(x, 2)),
    (GAMMA, "r", "StudentT(3, r/2, 2)", lambda x, v: stats.t(3, x / 2, 2)),
    (GAMMA, "r", "Exponential(J)", lambda x, v: stats.expon(scale=1 / 0.7)),
    (GAMMA, "r", "Gamma(4, 4/r)", lambda x, v: stats.gamma(4, scale=x / 4)),
    (GAMMA, "r", "Uniform(0, 2*r)", lambda x, v: stats.uniform(0, 2 * x)),
    (GAMMA, "r", "Uniform(r - 3, r + 1)", lambda x, v: stats.uniform(x - 3, 4)),
    (GAMMA, "r", "Truncated(Normal(r, 1), lower=0)", lambda x, v: stats.truncnorm(-x, np.inf, x)),
    (GAMMA, "r", "4/r", lambda x, v: (4 / x, 4 / x**2)),
    (COUNT, "N", "Poisson(N + 1)", lambda x, v: stats.poisson(x + 1)),
    (COUNT, "N", "DiscreteUniform(N - 3, N + 2)", lambda x, v: stats.randint(x - 3, x + 3)),
    ("s in Range(3); logp = x[s]", "s", Q,
        lambda x, v: stats.rv_discrete(values=(range(3), Q[int(x)]))),
    ("u in Reals; logp = 3*u^2 - u^4", "u", "Normal(u + (6*u - 4*u^3)/50, 1/5)",
        lambda x, v: stats.norm(x + (6 * x - 4 * x**3) / 50, 0.2)),
    (MODELS["counts"], "a", "LogNormal(log(a), 0.5)", lambda x, v: stats.lognorm(0.5, scale=x)),
    (MODELS["counts"], "r[i]", "Gamma(a, b)", lambda x, v: stats.gamma(v["a"], scale=1 / v["b"])),
    (MODELS["logistic"], "b[k]", None, lambda x, v: stats.norm(x, 0.5)),
    (MODELS["ordering"], "v[i]", None, lambda x, v: stats.norm(x, 2)),
    (MODELS["bounded gaps"], "hi", None, lambda x, v: stats.norm(x, 4)),
    (MODELS["torus"], "s[k,j]", "-s[k,j]", lambda x, v: (-x, 1)),
    (MODELS["flat flips"], "w[k,n]", "1 - w[k,n]", lambda x, v: (1 - x, 1)),
    (MODELS["edges with a loop"], "s[n]", "1 - s[n]", lambda x, v: (1 - x, 1)),
    (MODELS["selection"], "on[k]", "1 - on[k]", lambda x, v: (1 - x, 1)),
]  # fmt: skip


def proposal_and_hastings(q, x, values, rng):
    if isinstance(law := q(x, values), tuple):
        return law[0], np.log(law[1])
    new = law.rvs(random_state=rng)
    density = "logpmf" if hasattr(law, "logpmf") and not isinstance(new, float) else "logpdf"
    return new, getattr(q(new, values), density)(x) - getattr(law, density)(new)


def assert_acceptance(text, element, proposal, q):
    m, step, rng = model(text), mh.MH(element, proposal), np.random.default_rng(0)
    joint, (variable, _) = m._bound.joint, m._bound.unknown(element)
    shown = m.acceptance(step)
    record = m.explain([step]).to_dict()["derivations"][joint.variables.index(variable)]
    line, *named = formulas(record)[-1]
    value, _, test = line.removeprefix("P(accept) = ").removesuffix(", else 0").partition(" if ")
    read, seen = text_reader(joint, named), []
    for _ in range(25):
        state = possible_state(joint, rng)
        place = tuple(rng.integers(n) for n in variable.array.shape)
        values, moved = named_values(joint, state), np.array(state[variable.array])
        with np.errstate(all="ignore"):
            moved[place], hastings = proposal_and_hastings(q, moved[place], values, rng)
            after = state | {variable.array: moved}
            inside = variable.array.low <= moved[place] <= variable.array.high
            change = log_joint(joint, after) - log_joint(joint, state) if inside else -np.inf
            expected = min(1, np.exp(change + hastings)) if change > -np.inf else 0
            values |= {name + "'": x for name, x in named_values(joint, after).items()}
            values |= {i.name: k for i, k in zip(variable.indices, place, strict=True)}
            values |= {"Q": Q, "J": DATA["J"]}
            printed = read(value, values) if read(test or "1", values) else 0
            np.testing.assert_allclose([from_sympy(shown, values), printed], expected, 1e-8, 1e-12)
        seen.append(expected)
    assert any(0 < p < 1 for p in seen)


@pytest.mark.parametrize("case", CASES, ids=lambda c: f"{c[1]}: {c[2]}"[:40])
def test_what_is_shown_is_the_metropolis_hastings_probability(case):
    assert_acceptance(*case)


def test_a_dropped_hastings_term_is_noticed(monkeypatch):
    right = ratio._hastings
    monkeypatch.setattr(ratio, "_hastings", lambda *a: (0 * right(*a)[0], right(*a)[1]))
    with pytest.raises(AssertionError):
        assert_acceptance(*CASES[0])


def test_the_ratio_is_cancelled_and_in_the_users_symbols():
    r, h, new = sp.symbols("r h r'", positive=True)
    m = mh.Model(logp=2 * sp.log(r) - r, data={"h": 0.5})
    shown = m.acceptance(mh.MH(r, mh.LogNormal(sp.log(r), h)))
    assert str(shown) == "Min(1, r'**3*exp(r - r')/r**3)"
    assert sp.latex(shown) == r"\min\left(1, \frac{r'^{3} e^{r - r'}}{r^{3}}\right)"
    assert shown.subs({r: 2, new: 1}) == sp.E / 8


@pytest.mark.parametrize(
    ("text", "element", "proposal", "expected"),
    [
        (GAMMA, "r", "Gamma(3, 1)", "1"),  # a Gibbs draw is always accepted
        (GAMMA, "r", "Exponential(1)", "Min(1, r'**2/r**2)"),
        (GAMMA, "r", None, "Piecewise((Min(1, r'**2*exp(r - r')/r**2), r' > 0), (0, True))"),
        ("s in Range(3); logp = log(1 + c[s])", "s", Q,
            "Min(1, (c[s'] + 1)*Q[s', s]/((c[s] + 1)*Q[s, s']))"),
        ("s in FiniteSet(-1, 1); logp = J*s", "s", "-s", "Min(1, exp(-2*J*s))"),
    ],
)  # fmt: skip
def test_textbook_forms(text, element, proposal, expected):
    assert str(model(text).acceptance(mh.MH(element, proposal))) == expected


def test_a_block_accepts_or_rejects_as_one():
    m = mh.Model("a ~ Normal(0, 1); b ~ Exponential(a^2)")
    shown = m.acceptance(mh.MH({"a": "Normal(b, 1)", "b": "Exponential(2)"}))

    def weight(a, b, from_b):
        target = stats.norm.pdf(a) * stats.expon.pdf(b, scale=a**-2)
        return target / (stats.norm.pdf(a, from_b) * stats.expon.pdf(b, scale=0.5))

    expected = weight(0.3, 0.4, 1.1) / weight(-0.9, 1.1, 0.4)
    assert expected < 1
    assert from_sympy(shown, {"a": -0.9, "b": 1.1, "a'": 0.3, "b'": 0.4}) == pytest.approx(expected)


def test_a_greek_name_stays_greek_with_its_prime():
    shown = mh.Model("alpha ~ Normal(0, 1)").acceptance(mh.MH("alpha"))
    assert r"{\alpha}'" in sp.latex(shown)
    assert shown.subs({sp.Symbol("alpha'"): 2, sp.Symbol("alpha"): 0}) == sp.exp(-2)
    assert pickle.loads(pickle.dumps(shown)).free_symbols == set(sp.symbols("alpha alpha'"))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (mh.Gibbs("r"), "needs an mh.MH step"),
        (mh.MH("q"), "q is not an unknown"),
        (mh.MH("r", "2*r"), "not its own inverse"),
        (mh.MH("r", "Poisson(r)"), "r is continuous"),
    ],
)
def test_refusals(step, message):
    with pytest.raises(mh.ModelError, match=message):
        model(GAMMA).acceptance(step)
