"""What is shown, compared with the joint: both must change alike when one element changes."""

import itertools
import re

import numpy as np
import sympy as sp

import ppl_mh as mh
from ppl_mh.derive.locality import OWN_AXES
from ppl_mh.display.objects import Proportional, Transformed
from tests.display.reading import Law, TextReader, from_sympy, in_set, log_density, parse, points
from tests.display.states import log_joint, named_values, possible_state, random_value

TRIES = 4
MOST_ELEMENTS = 6


def text_reader(joint, named=()):
    owners = (*joint.variables, *joint.definitions, *joint.observed, *joint.constants)
    return TextReader({i.name: len(i.range) for o in owners for i in o.indices}, named)


def formulas(record):
    """Each formula of an unknown's record, with its "where" lines."""
    return [part.split("\n") for part in re.split(r"\n(?!where )", record["text"])]


def _distribution(read, subject, law, variable, values, place):
    """The log-density of an element, when `subject`, a function of it, has the law."""
    x = values[variable.name][place]
    if np.ndim(x):
        own = {i.name: i.range for i in variable.indices[len(place) :]}
        return log_density([read(law, at) for at in points(values, own)], x)

    def at(step):
        moved = np.array(values[variable.name])
        moved[place] += step
        return read(subject, values | {variable.name: moved})

    step = 1e-5 * abs(x)
    slope = 1 if variable.discrete else abs(at(step) - at(-step)) / (2 * step)
    return log_density([read(law, values)], at(0)) + np.log(slope)


def object_density(shown, variable, values, place):
    if isinstance(shown, Proportional):
        inside = in_set(values[variable.name][place], shown.support, values)
        return from_sympy(shown.log_density, values) if inside else -np.inf
    subject, law = shown.args if isinstance(shown, Transformed) else (None, shown)

    def read(e, at):
        return at[variable.name][place] if e is None else from_sympy(e, at)

    return _distribution(read, subject, law, variable, values, place)


def text_density(joint, lines, variable, values, place):
    read = text_reader(joint, lines[1:])
    if " ∝ " not in lines[0]:
        return _distribution(read, *lines[0].split(" | rest ~ "), variable, values, place)
    density, _, support = lines[0].split(" ∝ ")[1].partition(" for ")
    support = re.sub(r"\S+ in the [a-z ]+", "1", support)
    return read.log(parse(density), values) if np.all(read(support or "1", values)) else -np.inf


def assert_changes_agree(joint, variable, place, density, state, rng):
    """`density(values)` is the shown log-density."""
    at = {i.name: k for i, k in zip(variable.indices, place, strict=False)}
    states = [state]
    for _ in range(TRIES):
        x = np.array(state[variable.array])
        x[place] = random_value(variable, rng)[place]
        states.append(state | {variable.array: x})
    with np.errstate(all="ignore"):
        shown = np.array([density(named_values(joint, s) | at) for s in states], float)
    shown = np.nan_to_num(shown, nan=-np.inf, neginf=-np.inf)
    true = np.array([log_joint(joint, s) for s in states])
    assert np.isfinite(shown[0])
    np.testing.assert_allclose(shown - shown[0], true - true[0], 1e-7, 1e-7)


def places(variable):
    n = len(variable.indices) - OWN_AXES.get(variable.space, 0)
    every = list(itertools.product(*(i.range for i in variable.indices[:n])))
    return [every[k] for k in np.unique(np.linspace(0, len(every) - 1, MOST_ELEMENTS).astype(int))]


def assert_right(model, state=None):
    """Every conditional: the general sympy object, that of one element, and the printed text."""
    joint, rng = model._bound.joint, np.random.default_rng(0)
    state = state or possible_state(joint, rng)
    records = model.explain([]).to_dict()["derivations"]
    for variable, record in zip(joint.variables, records, strict=True):
        for place, density in _densities(model, variable, formulas(record)):
            assert_changes_agree(joint, variable, place, density, state, rng)


def _densities(model, v, printed):
    joint, general = model._bound.joint, model.conditional(repr(v.element))
    if isinstance(bare := model.conditional(v.name), mh.MvNormal):
        yield (), lambda values: _vector_density(read_law(bare, values, v.indices), values[v.name])
    if "MvNormal" in printed[0][0]:
        yield (
            (),
            lambda values: _vector_density(
                _read_vector(joint, printed[0], v, values), values[v.name]
            ),
        )
    for place in places(v):
        number = np.ravel_multi_index(place, v.array.shape[: len(place)]) if printed[1:] else 0
        lines = printed[number]
        yield place, lambda values, p=place: object_density(general, v, values, p)
        if "MvNormal" not in lines[0]:
            yield place, lambda values, p=place, t=lines: text_density(joint, t, v, values, p)
    if place and joint.coords.keys().isdisjoint(v.dims):  # a label has no literal subscript
        subscripts = [*place, *(i.name for i in v.indices[len(place) :])]
        single = model.conditional(f"{v.name}[{', '.join(map(str, subscripts))}]")
        yield place, lambda values: object_density(single, v, values, place)
        if isinstance(bare, sp.Dict):
            assert bare[sp.IndexedBase(v.name)[place]] == single


def _read_vector(joint, lines, v, values):
    (k,), read = v.indices, text_reader(joint, lines[1:])
    grid = points(values, {k.name: k.range, k.name + "'": k.range})
    laws = np.reshape(
        [
            (law.args[0], law.keywords["prec"])
            for at in grid
            for law in [read(lines[0].split(" ~ ")[1], at)]
        ],
        (len(k.range), -1, 2),
    )
    return Law("MvNormal", [laws[:, 0, 0]], {"prec": laws[..., 1]})


def _vector_density(law, x):
    gap = x - law.args[0]
    return -gap @ law.keywords["prec"] @ gap / 2


def read_law(shown, values, own=()):
    """A sympy distribution with numbers for parameters, or arrays over the indices `own`."""
    if not own:
        return from_sympy(shown, values)
    spans = {i.name: i.range for i in own}

    def parameter(e):
        extra = sorted({s.name for s in e.free_symbols if s.name.endswith("'")} - spans.keys())
        over = spans | dict.fromkeys(extra, own[-1].range)
        entries = [from_sympy(e, at) for at in points(values, over)]
        return np.reshape(entries, list(map(len, over.values())))

    pairs = [(key, parameter(e)) for key, e in shown.arguments()]
    return Law(type(shown).__name__, [v for k, v in pairs if not k], {k: v for k, v in pairs if k})
