"""Explanations in a terminal, in LaTeX and as source, whatever the names in the model."""

import ast
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy as sp

import ppl_mh as mh
from ppl_mh.compile.driver import compile_plan
from ppl_mh.display.listing import listing
from ppl_mh.results.mathml import mathml
from ppl_mh.run import recipe
from tests.display.test_conditionals import MODELS, model

FOLDER = Path(__file__).parents[2] / "models"
COMMANDS = re.compile(
    "alpha|beta|lambda|mu|rho|sigma|tau|theta|eta|pi|Gamma|Phi|begin|end|left|right|frac|sqrt|sum"
    "|exp|log|min|max|mid|cdot|sim|propto|q?quad|text|mathrm|operatorname|mathbb|in|le|ge|ne"
    "|land|lor|bmod|dots|infty"
)


def assert_typesets(latex):
    """Only known commands, balanced groups, and nothing that is markup to TeX or to HTML."""
    plain = re.sub(r"\\[^a-zA-Z]", " ", latex)
    assert [c for c in re.findall(r"\\([a-zA-Z]+)", plain) if not COMMANDS.fullmatch(c)] == []
    assert latex.isascii() and not re.search(r"[$%#~\"]|<\S", plain)
    depth = np.cumsum([(c == "{") - (c == "}") for c in plain])
    assert depth.min() >= 0 == depth[-1]
    for line in latex.splitlines()[1:-1]:
        assert line.count(r"\left") == line.count(r"\right")
    assert not any(re.search("[_^&]", words) for words in re.findall(r"\\text\{(.*?)\}", plain))
    assert mathml(latex).startswith("<math")


def assert_explained(m):
    explanation = m.explain()
    assert max(map(len, str(explanation).splitlines())) <= 100
    assert "too long" not in str(explanation)
    assert_typesets(explanation.latex())
    records = json.loads(json.dumps(explanation.to_dict()))["derivations"]
    assert len(records) == len(m._bound.joint.variables)
    assert all(all(record.values()) for record in records)
    for variable in m._bound.joint.variables:
        assert mathml(sp.latex(m.conditional(variable.name))).startswith("<math")
    ast.parse(explanation.source())


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.toml")), ids=lambda p: p.stem)
def test_every_example_is_explained(path):
    assert_explained(mh.load(path))


def test_every_reference_problem_is_explained(problems):
    for path in sorted(problems.glob("*/model.toml")):
        assert_explained(mh.load(path))


def test_a_hierarchy_in_a_terminal():
    m = mh.load(FOLDER / "pumps.toml")
    assert str(m.explain([mh.Slice("alpha")])).splitlines() == [
        "p(alpha | rest) ∝ exp(alpha*(10*log(beta) + Sum(log(theta[i]), i) - 1) "
        "- 10*loggamma(alpha))",
        "        for alpha > 0",
        "    Slice sampling: you asked for it.",
        "",
        "beta | rest ~ Gamma(0.1 + 10*alpha, 1 + Sum(theta[i], i))",
        "    Gibbs: its conditional is of a known family.",
        "",
        "theta[i] | rest ~ Gamma(alpha + failures[i], beta + time[i])",
        "    Gibbs: its conditional is of a known family.",
        "",
        "Each sweep updates, in order: alpha (slice sampling); beta, theta (Gibbs).",
    ]


def test_a_proposal_in_a_terminal_and_in_a_notebook():
    explanation = mh.load(FOLDER / "custom_proposal.toml").explain()
    assert repr(explanation).splitlines()[:4] == [
        "r | rest ~ Gamma(3, 1)",
        "    Metropolis–Hastings: you gave the proposal.",
        "    Propose r' ~ LogNormal(log(r), h)",
        "    P(accept) = Min(1, (r'/r)^3*exp(r - r'))",
    ]
    page, cell = explanation.latex().splitlines(), explanation._repr_latex_().splitlines()
    assert (page[0], cell[0], page[1:-1]) == (r"\begin{align*}", r"$$\begin{aligned}", cell[1:-1])
    assert page[1] == r"& r \mid \cdot \sim \operatorname{Gamma}\left(3, 1\right) \\"
    assert r"\left(\frac{r'}{r}\right)^{3} \, \exp\left(r - r'\right)" in page[4]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gaps", "mu | rest ~ Normal(Sum(gaps[i], i)/(P*s), prec=P)"),
        ("occupancy", "seen_unobserved[m] | rest ~ Bernoulli(p*z[seen_k[m]])"),
        ("thinning", "N - L | rest ~ Poisson(6*(1 - p))"),
        ("logistic", "b[k]*Sum(yes[i]*(X[i,k] - J), i)"),
        ("precision matrix", "where P[a,a'] = 5*T[a,a'] + inverse(S)[a,a']\n"),
        ("flat flips", "(k >= 1)*(2*w[k-1,n] - 1)"),
        ("a shape that no gamma has", "p(top | rest) ∝ top^(-5)*exp(-top)"),
    ],
)
def test_textbook_forms(name, expected):
    assert expected in str(model(MODELS[name]).explain())


def test_each_proposal_stands_beside_its_own_step():
    m = mh.Model("a ~ Normal(0, 1); b ~ Normal(0, 1); s in Range(2)")
    steps = [mh.MH("s", [[0, 1], [1, 0]]), mh.Gibbs("a"), mh.MH("b"), mh.MH("a", "-a")]
    a, b, s, _ = str(m.explain(steps)).split("\n\n")
    assert "Propose a' = -a" in a and "Propose" not in b and "row for s of the matrix Q" in s
    assert_typesets(m.explain(steps).latex())


def test_a_formula_that_would_fill_pages_is_left_to_conditional():
    columns = {f"x{k}": [k, 1.0] for k in range(150)}
    mean = " + ".join(f"sin({name}[i]*b)" for name in columns)
    m = mh.Model(f"b ~ Normal(0, 1); y[i] ~ Normal({mean}, 1)", columns | {"y": [0, 1]})
    assert "b | rest is too long to show here" in str(m.explain())
    assert len(m.conditional("b").free_symbols) > 150


NAMES = [
    "θ", "lambda", "a_b_c", "t1", "A", "rng", r"\input{secrets}", "a}$%#&^~b",
    "<script>alert(1)</script>", "x\nimport os", '"""', "\x1b[2J",
]  # fmt: skip


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(name):
    x, data = sp.Symbol(name, positive=True), sp.Symbol(name + "2")
    m = mh.Model(logp=2 * sp.log(x) - data * x, data={data.name: 2.0})
    plain = mh.Model(logp="2*log(x) - c*x", require="x > 0", data={"c": 2.0})
    for steps in ([], [mh.MH(x, mh.LogNormal(sp.log(x), 1))]):
        explanation = m.explain(steps)
        assert all(line.isprintable() for line in str(explanation).split("\n"))
        assert_typesets(explanation.latex())
        tree = ast.parse(explanation.source())
        assert not any(isinstance(node, ast.Import) for node in ast.walk(tree))
    assert len(str(m.explain()).splitlines()) == len(str(plain.explain()).splitlines())


def test_source_reads_as_the_formula():
    source = mh.load(FOLDER / "pumps.toml").explain([mh.Slice("alpha")]).source()
    assert "# Gibbs: theta" in source and "# The conditional of an element of theta" in source
    assert re.search(r"gamma\(rng, alpha\[0\] \+ failures\[i\d*\]\)", source)
    assert max(map(len, source.splitlines())) <= 100


def test_a_value_is_not_moved_past_what_changes_it():
    source = """def f(A):
    x = float64s(A[0])
    rng = uint64s(A[1])
    t1 = x[0]
    x[0] = x[1]
    x[1] = t1
    t2 = normal(rng)
    t3 = uniform(rng)
    x[2] = t3 - t2
    t4 = x[2]
    shuffle(rng, x)
    t5 = 2.0 * t4
    return t5
"""
    body = listing(source, {}, ()).split("(A[1])")[1].strip().split("\n    ")
    assert "; ".join(body) == (
        "t1 = x[0]; x[0] = x[1]; x[1] = t1; t2 = normal(rng); x[2] = uniform(rng) - t2; "
        "t4 = x[2]; shuffle(rng, x); return 2.0 * t4"
    )


@pytest.mark.parametrize("name", ["hierarchy", "counts", "hidden chain", "torus"])
def test_the_source_that_is_shown_gives_the_same_draws(name, monkeypatch):
    def draws():
        return model(MODELS[name]).sample(5, chains=1, warmup=0, seed=1, check=False).posterior

    def listed(*arguments):
        program = compile_plan(*arguments)
        shown.append(listing(program.source, {}, program.failures))
        return replace(program, source=shown[-1])

    expected, shown = draws(), []
    monkeypatch.setattr(recipe, "compile_plan", listed)
    for unknown, values in draws().data_vars.items():
        np.testing.assert_allclose(values, expected[unknown], 1e-6)
    assert shown
