"""Whether the draws can be trusted, and what to do if not."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ppl_mh.results.elements import Draws, Element
from ppl_mh.results.examination import COLUMNS, MIN_DRAWS, examine
from ppl_mh.results.inference_data import ArviZData, to_groups
from ppl_mh.results.marginals import marginal_problems, marginals
from ppl_mh.results.problems import (
    ADVICE,
    MAX_NAMES,
    MAX_RHAT,
    MIN_ESS,
    NAMES_SHOWN,
    SLOW_ADVICE,
    Problem,
    problem,
)
from ppl_mh.results.screening import SMALL, Screen, screen, worst_elements
from ppl_mh.results.symptoms import relabelled

ROWS_SHOWN = 30
LARGE = 50  # elements in a variable
FORMATS = {"mcse": ".2g", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".3f", "geweke_z": "z.1f"}


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    problems: tuple[Problem, ...]  # gravest first
    burn_in: int  # further draws to discard from the start of the posterior

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def verdict(self) -> str:
        findings = [f"- {found}" for found in self.problems]
        return "\n".join(["Not converged." if findings else "Converged.", *findings])


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Verdict):
    """What `diagnose` found."""

    settled_at: int  # where the chains forgot their starts, counted from the start of warm-up
    table: pd.DataFrame  # a row for each element examined
    elements: tuple[Element, ...]  # where each row's draws are
    notes: tuple[str, ...]  # worth knowing, but no reason for distrust

    @property
    def verdict(self) -> str:
        if self.problems:
            return super().verdict
        if self.table["r_hat"].isna().all():
            return "Converged, as far as what was kept can show."
        rhat, ess = self.table["r_hat"].max(), self.table[["ess_bulk", "ess_tail"]].min().min()
        return f"Converged: R-hat is at most {rhat:.3f} and ESS at least {ess:.0f}."

    def worst_rows(self, count: int) -> np.ndarray:
        """Positions in the table: elements named in a problem first, then by lowest ESS."""
        named = self.table.index.isin([name for found in self.problems for name in found.names])
        return np.lexsort([self.table["ess_bulk"], ~named])[:count]

    def chief_rows(self, count: int) -> list[int]:
        """The few worst rows, then those of small variables, which users come for, then others."""
        sizes = Counter(element.variable for element in self.elements)
        small = sorted((sizes[name], k) for k, (name, _) in enumerate(self.elements))
        worst = self.worst_rows(count).tolist()
        rows = [*worst[:NAMES_SHOWN], *(k for size, k in small if size <= SMALL), *worst]
        return sorted(list(dict.fromkeys(rows))[:count])

    def formatted(self, count: int = ROWS_SHOWN) -> pd.DataFrame:
        """The chief rows of the table, as text."""
        rows = self.table.iloc[self.chief_rows(count)]
        cells = [_format_row(row) for row in rows.to_dict("records")]
        return pd.DataFrame(cells, index=rows.index, columns=COLUMNS)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: a statistic that is undefined or infinite is None."""
        table = self.table.astype(object).where(np.isfinite(self.table), None)
        return {
            "converged": self.converged,
            "verdict": self.verdict,
            "problems": [asdict(found) | {"names": list(found.names)} for found in self.problems],
            "burn_in": self.burn_in,
            "settled_at": self.settled_at,
            "notes": list(self.notes),
            "table": table.reset_index(names="name").to_dict("records"),
        }

    def _remarks(self) -> list[str]:
        cut = f"Showing {ROWS_SHOWN} of {len(self.table)} rows: small variables and the worst."
        return [*[cut] * (len(self.table) > ROWS_SHOWN), *self.notes, self.verdict]

    def __repr__(self) -> str:
        table = [self.formatted().to_string(), ""] if len(self.table) else []
        return "\n".join(table + self._remarks())

    def _repr_html_(self) -> str:
        text = escape("\n".join(self._remarks()))
        return f'{self.formatted().to_html()}<p style="white-space: pre-line">{text}</p>'


def _format_row(row: dict[Any, float]) -> list[str]:
    # Locations are shown as finely as the sd: a mean of 1e9 + 0.4 keeps its 0.4.
    plain = 1e-4 < row["sd"] < 1e7 and abs(row["mean"]) < 1e15
    location = f"z.{max(0, 1 - int(np.floor(np.log10(row['sd'] / 3))))}f" if plain else ".4g"
    return [
        "–" if np.isnan(value) else format(value, FORMATS.get(column, location))
        for column, value in row.items()
    ]


def diagnose(idata: ArviZData) -> Diagnosis:
    """Check the chains in any ArviZ object.

    They pass if R-hat is at most 1.01, bulk and tail ESS are at least 400, and nothing is
    stuck, drifting, divergent, NaN or still affected by its start.
    """
    return _diagnose(to_groups(idata), True)


def judge(groups: dict[str, xr.Dataset]) -> Verdict:
    """The verdict of `diagnose`, without the cost of its table."""
    diagnosis = _diagnose(groups, False)
    return Verdict(diagnosis.problems, diagnosis.burn_in)


@np.errstate(all="ignore")  # constant and overflowing draws are findings, not faults
def _diagnose(groups: dict[str, xr.Dataset], tabulate: bool) -> Diagnosis:
    attrs = groups["posterior"].attrs if "posterior" in groups else {}
    stats = groups.get("sample_stats", xr.Dataset())
    draws, warmup = Draws(groups.get("posterior")), Draws(groups.get("warmup_posterior"))
    summaries = [m for m in marginals(groups.get("marginals")) if m.name not in draws.values]
    problems = [*_sampler_problems(stats), *(p for m in summaries for p in marginal_problems(m))]
    problems += _probed_problems(attrs, draws)
    notes = list(_run_notes(attrs, stats, draws))
    notes += [f"{m.name} is judged only by the chains' agreement on marginals." for m in summaries]
    moved = any(m.variance.any() for m in summaries)

    screens: dict[str, Screen] = {}
    if draws.values and draws.length >= MIN_DRAWS:
        screens = {
            name: screen(x, _may_be_constant(draws, name)) for name, x in draws.values.items()
        }
        moved = moved or not all(seen.constant.all() for seen in screens.values())
    elif draws.values:
        finding = f"Chains of length {draws.length} are too short to judge {{names}}"
        problems.append(problem("ess", finding, list(draws.values)))
    elif not summaries:
        problems.append(problem("empty", "There are no draws to judge"))
    elif not moved and not problems:
        problems.append(problem("stuck", "{names} never moved", [m.name for m in summaries]))

    elements = worst_elements(draws, screens) if screens else []
    if draws.values and not screens:
        elements = [Element(n, i) for n, x in draws.values.items() for i in range(x.shape[2])[:10]]
    varying = np.array([bool(screens) and _is_testable(screens, e) for e in elements], bool)
    found = examine(draws, warmup, elements, varying, tabulate)
    labels = np.array([draws.label(element) for element in elements], object)

    burn_in = 0
    if screens:
        judged = varying & [not screens[name].stuck[i] for name, i in elements]
        found["burn_in"][~judged | found["drift"]] = 0
        burn_in = int(found["burn_in"].max())
        sizes = np.array([screens[name].rare.size for name, _ in elements])
        problems += _mixing_problems(found, labels, sizes, judged, bool(attrs.get("finite")))
        apart = any(p.kind == "modes" for p in problems)
        problems += _screened_problems(draws, screens, "plan" in attrs, moved, apart)
        notes += _screen_notes(screens, len(elements))

    return Diagnosis(
        problems=tuple(sorted(problems, key=lambda found: list(ADVICE).index(found.kind))),
        burn_in=burn_in,
        settled_at=warmup.length + burn_in if burn_in else int(found["settled_at"].max(initial=0)),
        table=pd.DataFrame({column: found[column] for column in COLUMNS}, index=labels),
        elements=tuple(elements),
        notes=tuple(notes),
    )


def _may_be_constant(draws: Draws, name: str) -> bool:
    return bool(draws.arrays[name].attrs.get("may_be_constant"))


def _is_testable(screens: dict[str, Screen], element: Element) -> bool:
    seen, i = screens[element.variable], element.position
    return not (seen.nan[i] or seen.infinite[i] or seen.constant[i] or seen.rare[i])


def _screened_problems(
    draws: Draws, screens: dict[str, Screen], ours: bool, moved: bool, apart: bool
) -> Iterator[Problem]:
    def stuck(name: str, seen: Screen) -> np.ndarray:
        if apart and _may_be_constant(draws, name):  # a mode of the others can leave it no choice
            return np.zeros_like(seen.stuck)
        # Other samplers do not mark constants, such as the diagonal of a correlation matrix.
        structural = not ours and not seen.constant.all()
        excused = moved and (_may_be_constant(draws, name) or structural)
        return seen.stuck if excused else seen.stuck | seen.constant

    for kind, finding, masks in [
        ("nan", "Some draws of {names} are NaN", [s.nan for s in screens.values()]),
        ("drift", "Some draws of {names} are infinite", [s.infinite for s in screens.values()]),
        (
            "stuck",
            "{names} never moved in at least one chain",
            map(stuck, screens, screens.values()),
        ),
    ]:
        positions = dict(zip(screens, map(np.flatnonzero, masks), strict=True))
        if count := sum(map(len, positions.values())):
            some = [Element(name, i) for name, at in positions.items() for i in at[:MAX_NAMES]]
            yield problem(kind, finding, [draws.label(e) for e in some[:MAX_NAMES]], count)


def _mixing_problems(
    found: dict[str, np.ndarray],
    labels: np.ndarray,
    sizes: np.ndarray,
    judged: np.ndarray,
    finite: bool,
) -> Iterator[Problem]:
    def names(mask: np.ndarray, badness: np.ndarray) -> list[str]:
        """The worst first, but a few parameters before a large array of latent values."""
        return list(labels[mask][np.lexsort([-badness[mask], sizes[mask] > LARGE])])

    rhat, ess = found["r_hat"], np.minimum(found["ess_bulk"], found["ess_tail"])
    drift, burn_in = found["drift"], found["burn_in"]
    if drift.any():
        finding = "The draws of {names} wander off without settling"
        yield problem("drift", finding, names(drift, rhat), advice=SLOW_ADVICE if finite else None)
    if burn_in.any():
        finding = f"The first {burn_in.max():,} draws of {{names}} still show the chains' starts"
        yield problem("burn_in", finding, names(burn_in > 0, burn_in))

    # Written so that NaN fails.
    doubtful = judged & ~drift & ~found["cleared"]
    high, few = doubtful & ~(rhat <= MAX_RHAT), doubtful & ~found["no_ess"] & ~(ess >= MIN_ESS)
    if (modes := high & found["modes"]).any():
        what = "labellings" if relabelled(found["late_means"][modes]) else "modes"
        yield problem(
            "modes", f"The chains sit in different {what} of {{names}}", names(modes, rhat)
        )
    if high.any():
        finding = f"R-hat is above {MAX_RHAT} for {{names}} (up to {rhat[high].max():.4g})"
        yield problem("rhat", finding, names(high, rhat))
    if few.any():
        finding = f"ESS is below {MIN_ESS} for {{names}} (down to {np.floor(ess[few].min()):.0f})"
        yield problem("ess", finding, names(few, -ess))


def _total(stats: xr.Dataset, name: str) -> int:
    return int(np.nansum(stats[name].values)) if name in stats else 0


def _sampler_problems(stats: xr.Dataset) -> Iterator[Problem]:
    if count := _total(stats, "diverging"):
        yield problem("divergences", f"{count:,} of {stats['diverging'].size:,} draws diverged")
    if count := _total(stats, "nan_rejections"):
        yield problem("nan", f"The density was NaN at {count:,} of the points proposed")


def _probed_problems(attrs: dict[Any, Any], draws: Draws) -> Iterator[Problem]:
    """What `sample` learnt from the density itself."""

    def label(e: Element) -> str:
        return draws.label(e) if e.variable in draws.values else e.variable

    if missed := json.loads(attrs.get("missed", "{}")):
        finding = "A constraint keeps the chains from a likely region of {names}"
        yield problem("modes", finding, [label(Element(*place)) for place in missed.items()])
    ends = json.loads(attrs.get("improper", "{}"))
    for end in dict.fromkeys(end for _, end in ends.values()):
        names = [label(Element(name, i)) for name, (i, own) in ends.items() if own == end]
        yield problem("improper", f"The density does not fall off as {{names}} nears {end}", names)


def _run_notes(attrs: dict[Any, Any], stats: xr.Dataset, draws: Draws) -> Iterator[str]:
    if attrs.get("incomplete"):
        yield "The run was interrupted; these are the draws that it completed."
    if draws.chains == 1:
        yield "With one chain, R-hat compares only its parts and cannot reveal a missed mode."
    if count := _total(stats, "reached_max_treedepth"):
        yield f"NUTS reached its maximum tree depth in {count:,} draws, which costs time."


def _screen_notes(screens: dict[str, Screen], examined: int) -> Iterator[str]:
    if (size := sum(seen.rare.size for seen in screens.values())) > examined:
        yield f"All {size:,} elements were screened; the table has the {examined} examined in full."
    if count := sum(int((seen.constant | seen.rare).sum()) for seen in screens.values()):
        yield f"{count:,} of {size:,} elements are constant or nearly so, and have no R-hat or ESS."
