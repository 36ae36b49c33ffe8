"""The subcommands. Each imports what it needs, so that --help is instant."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import ppl_mh as mh
from ppl_mh.cli.console import INTERRUPTED, NOT_CONVERGED, messages, print_result, say
from ppl_mh.cli.resources import check_outputs, checkpoint_for, cluster
from ppl_mh.errors import ModelError

app = typer.Typer(
    help=(
        "Derive, compile and run samplers for the model in a spec file.\n\n"
        "For example: ppl-mh sample model.toml -o fit.nc --report fit.html"
    ),
    epilog="Exit status: 0 done, 2 bad input, 3 not converged, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class NewLevels(StrEnum):
    error = "error"
    draw = "draw"


def _count(help: str, least: int = 1) -> Any:
    return Option(min=least, metavar="N", help=help)


Spec = Annotated[Path, Argument(metavar="MODEL", help="A spec file, such as model.toml.")]
Fit = Annotated[Path, Argument(metavar="FIT", help="Draws saved as ArviZ netCDF.")]
Data = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Data that replaces the spec's, name by name. May be repeated."),
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Save the draws as ArviZ netCDF.")
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write a report as one HTML page.")]
Seed = Annotated[int | None, _count("The same seed gives the same draws.", 0)]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print_result(version("ppl-mh"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", help="Show the version and exit.", callback=_show_version)
    ] = False,
) -> None:
    pass


@app.command()
def sample(
    model: Spec,
    output: Output = None,
    data: Data = None,
    draws: Annotated[
        int | None, _count("Draws in each chain; by default, until converged.")
    ] = None,
    chains: Annotated[int | None, _count("How many chains to run.")] = None,
    warmup: Annotated[int | None, _count("Warm-up draws in each chain.", 0)] = None,
    thin: Annotated[int | None, _count("Keep one draw in every N.")] = None,
    seed: Seed = None,
    threads: Annotated[int | None, _count("How many chains to run at once.")] = None,
    report: Report = None,
    resume: Annotated[bool, Option("--resume", help="Continue from OUTPUT.checkpoint.")] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the chains on this Dask cluster.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Sample the posterior, and say whether the chains converged."""
    with messages() as doubts:
        from ppl_mh.results.inference_data import save

        check_outputs([output, report], inputs=[model, *(data or [])])
        checkpoint = checkpoint_for(output, resume)
        counts = {"draws": draws, "chains": chains, "warmup": warmup, "thin": thin}
        counts |= {"seed": seed, "threads": threads}
        given = {key: value for key, value in counts.items() if value is not None}
        loaded = mh.load(model, data or None)
        with cluster(scheduler) as executor:
            resume = checkpoint is not None and checkpoint.exists()
            idata = loaded.sample(**given, checkpoint=checkpoint, resume=resume, executor=executor)

        attrs = idata["posterior"].attrs
        incomplete = bool(attrs.get("incomplete"))
        if output and checkpoint:
            save(idata, output)
            say(f"Saved {output}." + " Continue with --resume." * incomplete)
            if not incomplete:
                checkpoint.unlink(missing_ok=True)
        facts = {"converged": False, "incomplete": incomplete, "output": output}
        facts |= {key: attrs.get(key) for key in ("seed", "sampling_time")}
        if incomplete:
            if as_json:
                print_result(facts)
            raise typer.Exit(INTERRUPTED)
        diagnosis = _diagnosed(_with_replicates(loaded, idata) if report else idata, report)
        facts["converged"] = diagnosis.converged and not doubts
        print_result(diagnosis.to_dict() | facts if as_json else str(diagnosis))
    raise typer.Exit(0 if facts["converged"] else NOT_CONVERGED)


def _diagnosed(idata: Any, report: Path | None) -> Any:
    from ppl_mh.results.report import write_report

    diagnosis = mh.diagnose(idata)
    if report:
        say(f"Wrote {write_report(idata, diagnosis, report)}.")
    return diagnosis


def _with_replicates(model: Any, idata: Any) -> Any:
    """The draws, and as many replicates of the data as a report plots, if the model gives any."""
    from ppl_mh.results.inference_data import from_groups, to_groups
    from ppl_mh.results.result_plots import REPLICATES

    groups = to_groups(idata)
    if "observed_data" in groups:
        draws = groups["posterior"]
        step = max(1, draws.sizes["chain"] * draws.sizes["draw"] // REPLICATES)
        few = from_groups({"posterior": draws.isel(draw=slice(None, None, step))})
        try:
            groups = to_groups(model.predict(few, seed=draws.attrs["seed"])) | groups
        except ModelError as error:
            say(f"The report has no predictions: {error}.")
    return from_groups(groups)


@app.command()
def explain(
    model: Spec,
    data: Data = None,
    latex: Annotated[bool, Option("--latex", help="Print the derivations as LaTeX.")] = False,
    source: Annotated[bool, Option("--source", help="Print the generated Python.")] = False,
    as_json: Json = False,
) -> None:
    """Show each unknown's conditional, the step that updates it, and why."""
    with messages():
        explanation = mh.load(model, data or None).explain()
        forms = {"latex": latex and explanation.latex(), "source": source and explanation.source()}
        asked = {name: text for name, text in forms.items() if text}
        if as_json:
            print_result(explanation.to_dict() | asked)
        else:
            print_result("\n\n".join(asked.values()) or str(explanation))


@app.command()
def exact(
    file: Annotated[Path, Argument(help="A finite model (.toml), or a transition matrix (.csv).")],
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Analyse a finite chain exactly: its classes, stationary laws and mixing time."""
    with messages():
        from ppl_mh.exact.files import read_matrix
        from ppl_mh.exact.summary import as_text, summarise

        if file.suffix.lower() == ".toml":
            chain = mh.load(file, data or None).exact()
        elif data:
            raise ModelError(f"--data goes with a spec file, but {file} is read as a matrix")
        else:
            chain = read_matrix(file)
        summary = summarise(chain)
        print_result(summary if as_json else as_text(summary))


@app.command()
def diagnose(fit: Fit, report: Report = None, as_json: Json = False) -> None:
    """Check saved chains, from any sampler: R-hat, ESS, burn-in and a verdict."""
    with messages():
        from ppl_mh.results.inference_data import load

        check_outputs([report], inputs=[fit])
        diagnosis = _diagnosed(load(fit), report)
        print_result(diagnosis.to_dict() if as_json else str(diagnosis))
    raise typer.Exit(0 if diagnosis.converged else NOT_CONVERGED)


@app.command()
def predict(
    model: Spec,
    fit: Fit,
    new: Annotated[
        Path | None,
        Argument(metavar="NEW", help="A data file of new rows; by default, the fitted ones."),
    ] = None,
    output: Output = None,
    data: Data = None,
    new_levels: Annotated[
        NewLevels, Option(help="Refuse a group that the fit never saw, or draw its effects.")
    ] = NewLevels.error,
    seed: Seed = None,
    as_json: Json = False,
) -> None:
    """Draw from the posterior predictive distribution."""
    with messages():
        from ppl_mh.cli.intervals import intervals, intervals_text
        from ppl_mh.results.inference_data import load, save, to_groups

        check_outputs([output], inputs=[model, new, *(data or [])])
        loaded = mh.load(model, data or None)
        idata = loaded.predict(load(fit), new, new_levels=new_levels.value, seed=seed)
        if output:
            save(idata, output)
            say(f"Saved {output}.")
        drawn = to_groups(idata)["predictions" if new else "posterior_predictive"]
        if as_json:
            print_result({"output": output, "table": list(intervals(drawn))})
        else:
            print_result(intervals_text(drawn))
