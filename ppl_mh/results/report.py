"""One self-contained HTML page about a run."""

import base64
import io
import json
import warnings
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ppl_mh.results import plots, result_plots
from ppl_mh.results.diagnosis import Diagnosis, diagnose
from ppl_mh.results.elements import Draws
from ppl_mh.results.examination import MIN_DRAWS
from ppl_mh.results.inference_data import ArviZData, FilePath, check_writable, replacing, to_groups
from ppl_mh.results.marginals import marginals
from ppl_mh.results.problems import MAX_RHAT, MIN_ESS

TABLE_ROWS = 25  # the others are folded away
TRACES = 6
PANELS = 6
FORMULAS = 100
HEADINGS = [
    "mean",
    "sd",
    "5%",
    "median",
    "95%",
    "MCSE",
    "bulk ESS",
    "tail ESS",
    "R-hat",
    "Geweke z",
]


def report(idata: ArviZData, path: FilePath) -> Path:
    """Write the model, its derivations, the verdict, a summary and plots to one HTML file."""
    check_writable(path)
    return write_report(idata, diagnose(idata), path)


def write_report(idata: ArviZData, diagnosis: Diagnosis, path: FilePath) -> Path:
    import jinja2

    from ppl_mh.results.mathml import mathml

    groups = to_groups(idata)
    draws = Draws(groups.get("posterior"))
    attrs = groups.get("posterior", xr.Dataset()).attrs
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["mathml"] = lambda latex: mathml(str(latex))
    template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    with np.errstate(all="ignore"):
        figures = _figures(groups, draws, diagnosis)
    page = environment.from_string(template).render(
        diagnosis=diagnosis,
        facts=_facts(groups, draws, attrs),
        model=attrs.get("model", ""),
        plan=attrs.get("plan", ""),
        model_latex=_json_list(attrs.get("model_latex"), str),
        derivations=_json_list(attrs.get("derivations"), dict),
        limit=FORMULAS,
        headings=HEADINGS,
        rows=_rows(diagnosis),
        figures=figures,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def _json_list(text: Any, kind: type) -> list[Any]:
    """An attribute that holds a JSON list. Another program may use its name for anything."""
    try:
        return [item for item in json.loads(text) if isinstance(item, kind)]
    except (TypeError, ValueError):
        return []


def _facts(groups: dict[str, xr.Dataset], draws: Draws, attrs: dict[Any, Any]) -> dict[str, str]:
    kept = {
        m.name: m.mean[0].size // m.mean.sizes.get(m.level_dim, 1)
        for m in marginals(groups.get("marginals"))
    }
    kept |= {name: x.shape[2] for name, x in draws.values.items()}
    counts = {
        "chains": max((group.sizes.get("chain", 0) for group in groups.values()), default=0),
        "draws per chain": draws.length,
        "warm-up draws kept": groups.get("warmup_posterior", xr.Dataset()).sizes.get("draw"),
        "quantities": sum(kept.values()),
    }
    facts = {name: f"{count:,}" for name, count in counts.items() if count}
    if isinstance(seconds := attrs.get("sampling_time"), float):
        facts["sampling time"] = f"{seconds:,.0f} s" if seconds >= 100 else f"{seconds:.3g} s"
    return facts | {key: str(attrs[key]) for key in ["seed"] if key in attrs}


def _rows(diagnosis: Diagnosis) -> list[dict[str, Any]]:
    table = diagnosis.table
    failing = np.zeros(table.shape, bool)
    failing[:, table.columns.get_loc("r_hat")] = table["r_hat"] > MAX_RHAT
    for column in ("ess_bulk", "ess_tail"):
        failing[:, table.columns.get_loc(column)] = table[column] < MIN_ESS
    shown = diagnosis.chief_rows(TABLE_ROWS)
    cells = diagnosis.formatted(len(table)).to_numpy()
    return [
        {"name": name, "cells": list(zip(cells[k], failing[k], strict=True)), "shown": k in shown}
        for k, name in enumerate(table.index)
    ]


def _figures(groups: dict[str, xr.Dataset], draws: Draws, diagnosis: Diagnosis) -> dict[str, str]:
    empty = xr.Dataset()
    figures = {}
    if diagnosis.elements and draws.length >= MIN_DRAWS:
        warmup, slowest = Draws(groups.get("warmup_posterior")), plots.worst(diagnosis, 3)
        figures["chains"] = _image(plots.draw_chains, draws, plots.worst(diagnosis, TRACES))
        figures["burn_in"] = _image(plots.draw_burn_in, draws, warmup, slowest, diagnosis)
    panels = [
        p for m in marginals(groups.get("marginals")) for p in result_plots.marginal_panels(m)
    ]
    if panels := panels + result_plots.lattice_panels(draws, groups.get("last", empty)):
        figures["marginals"] = _image(result_plots.draw_panels, panels[:PANELS])
    predicted, data = Draws(groups.get("posterior_predictive")), groups.get("observed_data", empty)
    if names := result_plots.comparable(predicted, data)[:PANELS]:
        figures["predictions"] = _image(result_plots.draw_predictions, predicted, data, names)
    return figures


def _image(draw: Callable[..., None], *arguments: Any) -> str:
    """A figure as a data URL. The browser sets its text, so labels in any script show."""
    from matplotlib import style
    from matplotlib.figure import Figure

    svg = io.BytesIO()
    with style.context(["default", {"svg.fonttype": "none"}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure()
        draw(figure, *arguments)
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
