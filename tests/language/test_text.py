"""The grammar, and the functions that a model may call."""

import math
import subprocess
import sys

import pytest
import sympy as sp
from pytest import approx

from tests.language.joints import defined, joint, log_p, refusal, shapes


def value(text, x=3):
    return float(defined(joint(f"x in Reals; c = x/7 + ({text})"), "c", x=x)) - x / 7


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -9),
        ("2^x^2", 512),
        ("2**-x", 1 / 8),
        ("(-2)^2", 4),
        ("-2^2", -4),
        ("1 - x - 1", -3),
        ("12/x/2", 2),
        ("1/2*x", 1.5),
        ("7 // x + 7 % x", 3),
        ("-7 % x", 2),
        ("2*7 % 4", 2),
        ("49 // 49 + floor(3/49*49)", 4),
        ("1e-1 + .5 + 2.", 2.6),
        ("(x == 3) + 2*(x != 3)", 1),
        ("1 < x <= 3", 1),
        ("4 < x < 9", 0),
        ("not x > 4 and x > 4 or x > 2", 1),
        ("(x > 4) | (x > 2) & (x < 4)", 1),
        ("Sum(k*x, (k, 1, 3))", 18),
        ("Sum(x, (k, 3, 0)) + 1", 1),
        ("Sum(k*m, (k, 0, m), (m, 1, 2))", 7),
        ("Product(k - x, (k, 0, 2))", -6),
        ("Piecewise((1, x < 0), (2, x < 5), (3, True))", 2),
        ("KroneckerDelta(x, 3)", 1),
        ("Min(x, 5, 1) + Max(x, oo*-1)", 4),
        ("expit(logit(x/4))", 0.75),
        ("pi", math.pi),
        ("log(8, 2)", 3),
        ("binomial(5, x) + binomial(2, x)", 10),
    ],
)
def test_expressions(text, expected):
    assert value(text) == approx(expected)


X = sp.Symbol("x")
UNARY = """exp log sqrt Abs sign floor ceiling sin cos tan cot sec csc asin acos atan sinh cosh tanh
coth sech asinh atanh erf erfc erfinv gamma loggamma digamma trigamma factorial Heaviside"""
BINARY = "Min Max Mod atan2 binomial beta RisingFactorial lowergamma uppergamma besseli"


@pytest.mark.parametrize("name", [*UNARY.split(), *BINARY.split()])
def test_functions_are_sympys(name):
    call = getattr(sp, name)(*([X] if name in UNARY.split() else [2.5, X]))
    for logp in (call, f"{name}({'x' if name in UNARY.split() else '2.5, x'})"):
        assert log_p(joint(logp=logp), x=0.7) == approx(float(call.subs(X, 0.7)))


@pytest.mark.parametrize(
    "call", [sp.binomial(X, 2), sp.binomial(X - 2, 3), sp.RisingFactorial(X - 2, 3)]
)
@pytest.mark.parametrize("x", [0.7, 1.5, 6.0])
def test_binomial_coefficients_of_negative_numbers(call, x):
    assert log_p(joint(logp=call), x=x) == approx(float(call.subs(X, x)))


def test_where_statements_end():
    text = """
    a ~ Normal(0,   # a comment; with ( anything
               1); b in Reals ;;

    c = (a +
         b)\r
    """
    model = joint(text)
    assert model.text == "a ~ Normal(0, 1)\nb in Reals\nc = (a + b)"
    assert defined(model, "c", a=1, b=2) == 3


def test_an_expression_may_run_over_lines_with_comments():
    model = joint(logp="-x^2  # a bowl\n + x")
    assert log_p(model, x=3) == -6 and model.text == "logp = -x^2 + x"


@pytest.mark.parametrize(
    "name",
    [
        "lambda",
        "beta",
        "gamma",
        "N",
        "S",
        "E",
        "I",
        "O",
        "Q",
        "pi",
        "log",
        "Normal",
        "σ",
        "ϕ",
        "x_1",
        "index",
        "order",
        "notes",
        "import",
    ],
)
def test_ordinary_names(name):
    assert log_p(joint(f"{name} ~ Exponential(2)", logp=f"log({name})"), **{name: 1}) == approx(
        math.log(2) - 2
    )


def test_names_that_only_look_alike_stay_apart():
    assert shapes(joint("ϕ in Reals; φ in Reals; a in Reals; A in Reals")).keys() == set("ϕφaA")


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("x ~ Normal(0, 1", (1, 11), "never closed"),
        ("x ~ Normal(0, 1))", (1, 17), "unexpected `)`"),
        ("x in Reals\ny ~ Normal(2x, 1)", (2, 13), "write * "),
        ("x ~ Normal(0, 1) +", (1, 18), "missing at the end"),
        ("x <- 1", (1, 3), "written with ="),
        ("x ~ Normal(0, $)", (1, 15), "unexpected character '$'"),
        ("x ~ Normal(−1, 1)", (1, 12), "write -"),
        ("x in Reals\n  y = logg(x)", (2, 7), "did you mean log"),
        ("x in Reals; y = x(0)", (1, 17), "square brackets"),
        ("x in Reals; y = exp(x, 1)", (1, 17), "does not take 2 arguments"),
        ("x in Reals; y = Piecewise((1, x > 0))", (1, 17), "cover every case"),
        ("x in Reals; y = Sum(x)", (1, 17), "needs an index"),
        ("x in Reals; y = x/0", (1, 19), "division by zero"),
        ("x = Normal(0, 1)", (1, 5), "right of `~`"),
        ("x in Reels", (1, 6), "Reals"),
        ("x in Reals; require x", (1, 21), "a condition is needed"),
        ("for (i in 1:N) {", (1, 12), "no loops"),
    ],
)
def test_mistakes_have_a_line_and_a_column(text, place, message):
    found = refusal(text)
    assert "(line {}, column {})".format(*place) in found and message in found


def test_a_model_in_text_needs_no_heavy_library_of_its_own():
    code = (
        "import sys, ppl_mh; assert 'numpy' not in sys.modules\n"
        "from ppl_mh.language.binding import bind\n"
        "bind('p ~ Beta(1, 1); y[i] ~ Bernoulli(logit=p)', {'y': [0, 1]})\n"
        "print(*{'pandas', 'xarray', 'numba', 'ppl_mh.language.symbolic'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
