"""Random models and spec files: well formed, nearly so, or garbled.

`python -m tests.language.fuzzing FIRST LAST` tries those seeds and prints what goes wrong.
"""

import json
import random
import re
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np

import ppl_mh as mh
from ppl_mh.language.distributions import FAMILIES
from ppl_mh.language.vocabulary import CALLS

DATA = {
    "y": [0.5, 1.5, 2.0, 0.25],
    "n": [1, 0, 3, 2],
    "w": [1, np.nan, 0, np.nan],
    "g": [0, 2, 1, 0],
    "name": ["b", "a", "c", "a"],
    "u": {"a": 1.0, "b": 2.0, "c": 4.0},
    "C": [[2, 1, 0], [1, 2, 1], [0, 1, 2]],
    "none": [],
    "K": 3,
    "half": 0.5,
}
MODELS = [
    "a ~ Normal(0, 1); b ~ Gamma(2, 1); y[i] ~ Normal(a, b)",
    "v[j] ~ Normal(u[j], 1); y[i] ~ StudentT(3, v[name[i]], 1)",
    "v[k] ~ Gamma(2, 1); n[i] ~ Poisson(v[g[i]]); require v[0] < v[1]",
    "a in Interval(0, 1); h[0] = 1; h[t] = a*h[t-1] + y[t-1]^2; y[t] ~ Normal(0, var=h[t])",
    "M[j,k] ~ Dirichlet(1 + C[j,k]); z[0] in Range(K); z[t] ~ Categorical(M[z[t-1], k]); "
    "y[t] ~ Normal(z[t], 1)",
    "M[j,k] ~ Wishart(5, C[j,k]); v[j] ~ MvNormal(0, prec=M[j,k])",
    "a ~ Beta(1, 1); w[i] ~ Bernoulli(a); b = Sum(w[i], i)",
    "a in Reals; y[t] ~ Truncated(Normal(a*y[t-1], 1), lower=0) where t >= 1",
    "v[0] = 0; v[k] ~ Laplace(0, 1); y[i] ~ Censored(Normal(v[g[i]], 1), upper=2)",
    "z[k] in FiniteSet(-1, 1); a = Sum(z[k]*z[(k+1) % K], k); b = Piecewise((a, a > 0), (0, True))",
]
NUMBERS = ["0", "1", "2", "3", "-1", "0.5", "1e-320", "1e308", "oo", "-oo", "10^15", "True", "pi"]
SCALARS, VECTORS, INDICES = (
    ["a", "b", "c", "K", "half"],
    ["v", "z", "h", "y", "n", "w", "g", "name", "u", "none"],
    "ijkt",
)
SETS = ["Reals", "Integers", "Naturals", "Simplex", "Interval", "Range", "FiniteSet"]
SIGNS = ["+", "-", "*", "/", "^", "%", "//", "<", "<=", "==", "!=", ">", "and", "or"]
NOISE = [*"()[],;=~#\n\t\0\"'\\.:{}$é²\u202e\ud800", "where", "require", "in", "not", "Sum", "**"]
TOKEN = r"\w+|\S"
# Faults of the model as a whole, or of its data, which lie on no one line.
UNPLACED = "has no unknowns|is empty|nearly matches|nothing is observed"


def expression(r, depth=3):
    def some(low, high):
        return ", ".join(expression(r, depth - 1) for _ in range(r.randint(low, high)))

    def subscript():
        return r.choice([*INDICES, "0", "t-1", "g[i]", "name[i]", "z[t]", None]) or some(1, 1)

    match r.randrange(11 if depth > 0 else 4):
        case 0:
            return r.choice(NUMBERS)
        case 1 | 2:
            return r.choice([*SCALARS, *SCALARS, *INDICES])
        case 3:
            return f"{r.choice(VECTORS)}[{subscript()}]"
        case 4:
            return f"{r.choice('CM')}[{subscript()}, {subscript()}]"
        case 5 | 6 | 7:
            return f"({some(1, 1)} {r.choice(SIGNS)} {some(1, 1)})"
        case 8:
            return f"{r.choice([*CALLS, 'length', 'density'])}({some(r.random() < 0.9, 2)})"
        case 9:
            limit = r.choice(["{}", "({}, 0, 2)", f"({{}}, {some(2, 2)})"]).format(
                r.choice(INDICES)
            )
            return f"{r.choice(['Sum', 'Product'])}({some(1, 1)}, {limit})"
    return r.choice([f"Piecewise(({some(2, 2)}), ({some(1, 1)}, True))", f"[{some(1, 3)}]"])


def distribution(r):
    name = r.choice(list(FAMILIES))
    keywords = [""] * len(FAMILIES[name].signature)
    keywords[-1] = r.choice(["", *(f"{k}=" for k in FAMILIES[name].alternatives)])
    args = [k + r.choice(["1", "half", "K", expression(r, r.randrange(3))]) for k in keywords]
    if "dist" in FAMILIES[name].signature:
        args = [distribution(r), *args[1 : r.randint(1, 3)]]
    return f"{name}({', '.join(args)})"


def statement(r):
    left = r.choice(
        [
            "c",
            "c",
            "e[i]",
            "e[k]",
            "e[0]",
            "e[t+1]",
            "v[k]",
            "h[t]",
            "y[i]",
            "n[i]",
            "w[i]",
            "w[0]",
            "u[j]",
            "C[j,k]",
            "E[j,k]",
            "E[j,j]",
            "E[0,k]",
        ]
    )
    kind = r.choice(SETS)
    ends = ", ".join(expression(r, 1) for _ in range(r.randint(1, 3)))
    text = r.choice(
        [
            f"{left} ~ {distribution(r)}",
            f"{left} ~ {distribution(r)}",
            f"{left} = {expression(r)}",
            f"{left} in {kind}" + f"({ends})" * (kind in SETS[4:]),
            f"require {expression(r, 1)} < {expression(r, 1)}",
        ]
    )
    return text + f" where {expression(r, 1)} > {expression(r, 0)}" * (r.random() < 0.15)


def garbled(r, text, words):
    start, stop = r.choice([found.span() for found in re.finditer(TOKEN, text)] or [(0, 0)])
    word = r.choice(words)
    return text[:start] + r.choice([word, word, "", f"{word} {text[start:stop]}"]) + text[stop:]


def model_text(r):
    text = r.choice(MODELS).replace("; ", r.choice(["; ", "\n"]))
    for _ in range(r.randint(1, 2)):
        match r.randrange(6):
            case 0:
                text = garbled(r, text, NOISE)
            case 1 | 2:
                start, stop = r.choice(
                    [m.span() for m in re.finditer(r"\b(\d|[a-z])\b(?!\[)", text)]
                )
                text = text[:start] + expression(r, r.randrange(3)) + text[stop:]
            case 3:
                text = garbled(r, text, [*NUMBERS, *SCALARS, *VECTORS, *INDICES, *FAMILIES, *SIGNS])
            case _:
                text += "\n" + statement(r)
    return text


def try_text(seed):
    r = random.Random(seed)
    terms = {key: expression(r) for key in ("logp", "energy") if r.random() < 0.1}
    lengths = {"k": r.choice([3, 3, 3, 3, "K", 0, 1])}
    return outcome(
        lambda: mh.Model(
            None if terms and r.random() < 0.5 else model_text(r), DATA, indices=lengths, **terms
        )
    )


def spec_text(r):
    data = ", ".join(f"{k} = {json.dumps(v).replace(':', ' =').lower()}" for k, v in DATA.items())
    text = (
        f'model = """\n{r.choice(MODELS)}\n"""\nlogp = "0"\nindices = {{ k = 3 }}\n'
        f"data = [{{ {data} }}]\n"
        'sample = { draws = 10, keep = { a = "last" }, init = [{ a = 1 }] }\n'
        '[[steps]]\nupdate = "a"\npropose = "Normal(a, 1)"\n'
    )
    words = ['"""', "[]", "{}", "[[1], 2]", "1979-05-27", "inf", "nan", "true", '"x"', "-1", "0.5"]
    words += ["file", "columns", "method", "energy", "steps", "9" * 30, '{ file = "x\\u0000.csv" }']
    for _ in range(r.randint(1, 2)):
        if r.random() < 0.5:
            text = garbled(r, text, words + NOISE[:10])
        else:
            values = re.finditer(r'(?<== )("[^"\n]+"|\d+|\[[^][]*\]|\{[^{}]*\})', text)
            start, stop = r.choice([found.span() for found in values] or [(0, 0)])
            text = text[:start] + r.choice(words) + text[stop:]
    return text


def try_spec(seed, folder):
    path = Path(folder) / "model.toml"
    path.write_text(spec_text(random.Random(seed)))
    return outcome(lambda: mh.load(path))


def outcome(make):
    """Whether a model came out; a refusal must say where."""
    try:
        with warnings.catch_warnings(action="error"):
            return bool(make()._repr_latex_())
    except mh.ModelError as error:
        assert re.search(rf"line \d+, column \d+|{UNPLACED}", str(error)), error
        return False


if __name__ == "__main__":
    seen, accepted = set(), 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(*map(int, sys.argv[1:])):
            try:
                accepted += try_spec(seed, folder) if seed % 4 == 0 else try_text(seed)
            except Exception as error:
                last = traceback.extract_tb(error.__traceback__)[-1]
                if (kind := (last.filename, last.lineno, str(error)[:12])) not in seen:
                    seen.add(kind)
                    print(f"seed {seed}: {error!r:.200} in {last.name}", flush=True)
    print(f"{accepted} inputs gave a model")
