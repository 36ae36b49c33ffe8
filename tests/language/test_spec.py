import random
from dataclasses import replace

import pytest

from ppl_mh.errors import ModelError
from ppl_mh.language.spec import MAX_BYTES, read_spec
from ppl_mh.language.steps import MH, NUTS, SwendsenWang

SPEC = '''\
# model = "a comment"
energy = "x^2"
model = """
seed = 2
x ~ Normal(seed, σ)
"""
indices = { i = 3, j = "J" }
data = ['in\\rows.csv', { "σ" = 2, v = { file = "in/rows.csv", columns = ["y"] } }]
sample = { draws = 10, seed = 0, keep = { s = "last" }, init = [{ x = 1 }] }

[[steps]]
update = "x"
propose = "Normal(x, 1)"

[[steps]]
update = ["a", "b"]
method = "nuts"
target_accept = 0.9

[[steps]]
update = "s"
method = "Swendsen-Wang"
'''


@pytest.fixture
def read(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "rows.csv").write_text("y\n1\n2\n")

    def read(text, encoding="utf-8"):
        (tmp_path / "model.toml").write_bytes(text.encode(encoding))
        return read_spec(tmp_path / "model.toml")

    return read


def test_every_key(read):
    spec = read(SPEC)
    assert (spec.energy.strip(), spec.logp, spec.indices) == ("x^2", None, {"i": 3, "j": "J"})
    assert spec.sample == {"draws": 10, "seed": 0, "keep": {"s": "last"}, "init": [{"x": 1}]}
    steps = MH("x", "Normal(x, 1)"), NUTS("a", "b", target_accept=0.9), SwendsenWang("s")
    assert list(map(vars, spec.steps)) == list(map(vars, steps))
    assert spec.steps == steps
    values = {name: column.values.tolist() for name, column in spec.data.items()}
    assert values == {"y": [1, 2], "σ": 2, "v": [[1], [2]]}


def test_saved_on_windows(read):
    saved, clean = read(SPEC.replace("\n", "\r\n"), "utf-8-sig"), read(SPEC)
    assert replace(saved, data=[*saved.data]) == replace(clean, data=[*clean.data])
    with pytest.raises(ModelError, match="UTF-8"):
        read(SPEC, "utf-16")


@pytest.mark.parametrize("text", [SPEC, '\n\nmodel = "x ~ A"', "\n'model'='''x ~ A\n'''"])
def test_statements_keep_their_places(read, text):
    def place(text):
        return next((n, s.index("x ~")) for n, s in enumerate(text.split("\n")) if "x ~" in s)

    assert place(read(text).statements) == place(text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("indices", "indexes", "line 7, column 1: .*did you mean indices"),
        ("draws", "draw", "line 9, column 12: .*did you mean draws"),
        ("seed = 0", "seed = true", "line 9, column 24: seed must be a whole number"),
        ("draws = 10", "draws = 0", "at least 1"),
        ("energy", "chains", "write sample = { chains"),
        ('"last"', '"first"', "marginals"),
        ('"x^2"', "2", "line 2, .*must be text"),
        ('"x^2"', "“x^2”", "line 2, column 10: .*straight quotes"),
        ("'in\\rows.csv'", '"in\\data.csv"', "line 8, .*write paths with /"),
        ("'in\\rows.csv'", "1", "line 8, .*data must be"),
        ("'in\\rows.csv'", '"lost.csv"', "line 8, .*lost.csv does not exist"),
        ("draws = 10", "draws =\xa010", "line 9, .*no-break space"),
        ("i = 3", "i = 3.5", "line 7, column 13: the length of i"),
        ('"Swendsen-Wang"', '"Wolff"', "line 22, .*one of Gibbs"),
        ('method = "Swendsen-Wang"', "", "line 21, .*propose or method"),
        ('method = "Swendsen-Wang"', 'logp = "x"', "move it above"),
        ('update = "s"', "", "line 20, .*needs update"),
        ("target_accept = 0.9", 'propose = "a"', "NUTS takes no proposal"),
        ("0.9", "9.0", "between 0 and 1"),
        ('"Normal(x, 1)"', "1", "line 13, .*propose must be"),
        ('"Swendsen-Wang"\n', '"""', "line 22, .*Unterminated"),
    ],
)
def test_errors_say_where_and_why(read, old, new, message):
    with pytest.raises(ModelError, match=message):
        read(SPEC.replace(old, new))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * (MAX_BYTES + 1), "over the limit"),
        ("data = " + "[" * 100_000, "nested"),
        ("data = " + "[" * 40 + "]" * 40, "nested"),
        ("a." * 100_000 + "a = 1", "nested"),
        ("logp = " + "9" * 10_000, "digits"),
        ("", "at least one of"),
    ],
    ids=lambda text: text[:12],
)
def test_limits(read, text, message):
    with pytest.raises(ModelError, match=message):
        read(text)


@pytest.mark.filterwarnings("error")
def test_mutated_specs_are_read_or_refused(read):
    rng, outcomes = random.Random(1), set()
    values = ["[]", "{}", "[[1]]", "[{}]", '""', "-1", "nan", "true", "2020-01-01", '"\\u0000"']
    for _ in range(1000):
        if rng.random() < 0.5:
            at = rng.randrange(len(SPEC))
            text = SPEC[:at] + rng.choice("\"'[]{}=.,\\#\n\0 ") + SPEC[at + rng.randint(0, 3) :]
        else:  # valid TOML of the wrong type reaches further
            at = rng.choice([k + 2 for k in range(len(SPEC)) if SPEC.startswith("= ", k)])
            end = rng.choice([k for k in range(at, len(SPEC)) if SPEC[k] in ",}\n"][:4])
            text = SPEC[:at] + rng.choice(values) + SPEC[end:]
        try:
            read(text)
            outcomes.add("read")
        except ModelError as error:
            assert ", line " in str(error), text
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_the_reference_problems_load(problems):
    specs = [read_spec(path) for path in problems.glob("*/model.toml")]
    assert specs
    assert not [c.problem for spec in specs for c in spec.data.values() if c.problem]
