"""The front door. It only delegates."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, wraps
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ppl_mh.derive.named import named_steps
from ppl_mh.derive.plan import make_plan, prepare
from ppl_mh.derive.steps import Plan
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound, bind
from ppl_mh.language.datasets import gather, override
from ppl_mh.language.joint import Factor
from ppl_mh.language.spec import read_spec
from ppl_mh.language.steps import MH, Step
from ppl_mh.run import sampling
from ppl_mh.run.recipe import Recipe
from ppl_mh.run.resuming.requests import rebuild
from ppl_mh.run.settings import check_names

if TYPE_CHECKING:
    import sympy
    import xarray

    from ppl_mh.compile.log_density import LogDensity
    from ppl_mh.display.explanation import Explanation
    from ppl_mh.exact.chain import MarkovChain
    from ppl_mh.run.partition import LogPartition

Steps = Sequence[Step] | None  # None: the spec file's, if any
Method = TypeVar("Method", bound=Callable[..., Any])


def _with_defaults(method: Method) -> Method:
    """Refuse a misspelt option, and take those that were not given from the spec file."""
    names = list(inspect.signature(method).parameters)[1:]

    @wraps(method)
    def call(self: "Model", *arguments: Any, **options: Any) -> Any:
        check_names(method.__name__, options, names)
        unset = set(names) - {"draws", "steps", "order"}  # for these, None stands for the file's
        defaults = {name: value for name, value in self._defaults.items() if name in unset}
        return method(self, *arguments, **(defaults | options))

    return cast(Method, call)


class Model:
    """Statements and raw terms, bound to data. A model never changes.

    `statements` is a dict of sympy objects, or text. `logp` adds an unnormalised log-density and
    `energy` subtracts a Gibbs potential. `data` is a dict, DataFrame, Dataset, path or list.
    """

    def __init__(
        self,
        statements: Any = None,
        data: Any = None,
        *,
        logp: Any = None,
        energy: Any = None,
        require: Any = (),
        indices: Any = None,
    ) -> None:
        self._statements, self._data = statements, gather(data)
        self._terms = {"logp": logp, "energy": energy, "require": require, "indices": indices}
        self._bound = self._bind(self._data)
        self._defaults: Mapping[str, Any] = {}
        self._recipes: dict[bool, Recipe] = {}  # with the model's own steps and order

    def __repr__(self) -> str:
        return self._bound.joint.text

    def _repr_latex_(self) -> str:
        lines = r" \\ ".join(self._bound.joint.latex)
        return rf"$$\begin{{array}}{{l}} {lines} \end{{array}}$$"

    def conditional(self, unknown: Any) -> "sympy.Basic":
        """The full conditional of an unknown, or of one of its elements."""
        from ppl_mh.display.formulas import conditional

        return conditional(self._bound, unknown)

    def acceptance(self, step: MH) -> "sympy.Expr":
        """The probability that a Metropolis–Hastings step accepts its proposal."""
        from ppl_mh.display.formulas import acceptance

        return acceptance(self._bound, step)

    def explain(self, steps: Steps = None, order: str | None = None) -> "Explanation":
        """Each unknown's conditional, the step that `sample` gives it, and why."""
        from ppl_mh.display.explanation import Explanation

        return Explanation(self._plan(steps, order), self._steps(steps))

    @_with_defaults
    def sample(
        self,
        draws: int | None = None,
        *,
        chains: int = 4,
        warmup: int | None = None,
        thin: int = 1,
        seed: Any = None,
        steps: Steps = None,
        order: str | None = None,
        init: Any = None,
        keep: Mapping[Any, str] | None = None,
        threads: int | None = None,
        executor: Any = None,
        checkpoint: str | PathLike[str] | None = None,
        resume: bool = False,
        check: bool = True,
        progress: bool | None = None,
    ) -> Any:
        """Run chains and return ArviZ data. A spec file's options replace these defaults.

        draws: kept in each chain; by default, as many as it takes to converge.
        warmup: iterations before the first draw; by default, what the steps need.
        thin: iterations for each draw.
        seed: fixes the draws, whatever the threads or the executor.
        steps: such as [mh.MH(x)]; other unknowns keep their automatic steps.
        order: "sweep" (the default), or "random" for one site at each iteration.
        init: starts by name, in one dict or in one for each chain.
        keep: by name, "draws", "marginals", "last" or "none".
        threads: how many chains run at once; by default, one for each core.
        executor: a concurrent.futures.Executor or a Dask Client to run the chains on.
        checkpoint: a file to save progress in; `resume` continues from it, if it exists.
        check: whether to give a ConvergenceWarning for doubtful draws.
        progress: whether to show a bar; by default, for a long run that someone is watching.
        """
        return sampling.sample(
            self._recipe(steps, order, {"init": init}),
            draws=self._defaults.get("draws") if draws is None else draws,
            chains=chains,
            warmup=warmup,
            thin=thin,
            seed=seed,
            init=init,
            keep=keep,
            threads=threads,
            executor=executor,
            checkpoint=checkpoint,
            resume=resume,
            check=check,
            progress=progress,
        )

    @_with_defaults
    def resume(
        self,
        idata: Any,
        draws: int,
        *,
        steps: Steps = None,
        order: str | None = None,
        threads: int | None = None,
        executor: Any = None,
        check: bool = True,
        progress: bool | None = None,
    ) -> Any:
        """The same chains, under the same steps and order, with that many more draws."""
        saved = sampling.header_of(idata)
        steps = rebuild(saved["steps"]) if steps is None else steps
        recipe = self._recipe(steps, order or saved["order"], {})
        return sampling.resume(
            recipe, idata, draws, threads=threads, executor=executor, check=check, progress=progress
        )

    @_with_defaults
    def scan(
        self,
        values: Mapping[Any, Any],
        draws: int | None = None,
        *,
        exchange: bool = False,
        chains: int = 4,
        warmup: int | None = None,
        thin: int = 1,
        seed: Any = None,
        steps: Steps = None,
        order: str | None = None,
        init: Any = None,
        keep: Mapping[Any, str] | None = None,
        threads: int | None = None,
        executor: Any = None,
        check: bool = True,
        progress: bool | None = None,
    ) -> Any:
        """A run for each value of some numbers in the data, as ArviZ data with new dimensions.

        values: such as {"beta": [0.2, 0.4]}; several names give every combination.
        exchange: whether neighbouring values swap states. The other options are `sample`'s.
        """
        from ppl_mh.run.scan import scan

        return scan(
            self._bound,
            lambda point: self._with(point)._recipe(steps, order, {"init": init}),
            values,
            exchange=exchange,
            draws=self._defaults.get("draws") if draws is None else draws,
            chains=chains,
            warmup=warmup,
            thin=thin,
            seed=seed,
            init=init,
            keep=keep,
            threads=threads,
            executor=executor,
            check=check,
            progress=progress,
        )

    @_with_defaults
    def log_partition(
        self,
        *,
        error: float = 0.03,
        method: str | None = None,
        steps: Steps = None,
        seed: Any = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> "LogPartition":
        """log Z as `.value`, with its standard `.error` and the `.method` that gave it.

        error: an estimate is refined until its standard error is at most this.
        method: "enumeration", "annealing" or "bridge sampling"; by default, the first that fits.
        """
        from ppl_mh.run.partition import log_partition

        return log_partition(
            self._bound, self._steps(steps), error, method, seed, threads, progress
        )

    def exact(self, steps: Steps = None, order: str | None = None) -> "MarkovChain":
        """The Markov chain that `sample` would run on a finite model."""
        from ppl_mh.exact.kernel import exact_chain

        return exact_chain(self._bound, lambda: self._plan(steps, order))

    def log_density(self) -> "LogDensity":
        """The compiled density and gradient on a flat, unconstrained vector."""
        from ppl_mh.compile.log_density import LogDensity

        return LogDensity(self._bound.joint)

    def evaluate(self, idata: Any, expression: Any) -> "xarray.DataArray":
        """An expression or event at each draw."""
        from ppl_mh.run.predictive import evaluate

        return evaluate(self._bound, idata, expression)

    def log_likelihood(self, idata: Any, *, unit: Any = None) -> Any:
        """Add the group `log_likelihood`. Finite states local to `unit` are summed out."""
        from ppl_mh.run.predictive import log_likelihood

        return log_likelihood(self._bound, idata, unit=unit)

    def log_prior(self, idata: Any) -> Any:
        """Add the group `log_prior`."""
        from ppl_mh.run.predictive import log_prior

        return log_prior(self._bound, idata)

    def prior_predictive(self, idata: Any = None, draws: int = 1000, *, seed: Any = None) -> Any:
        """Add the groups `prior` and `prior_predictive`."""
        from ppl_mh.run.predictive import prior_predictive

        return prior_predictive(self._bound, idata, draws, seed=seed)

    def predict(
        self, idata: Any, data: Any = None, *, new_levels: str = "error", seed: Any = None
    ) -> Any:
        """Add draws of the observed variables, for the model's own rows or for new ones."""
        from ppl_mh.run.predictive import predict

        return predict(self._bound, idata, data, new_levels, seed)

    def _bind(self, data: Any, **changes: Any) -> Bound:
        return bind(self._statements, data, **(self._terms | changes))

    def _with(self, data: Any) -> "Model":
        model = Model(self._statements, override(self._data, gather(data)), **self._terms)
        model._defaults = self._defaults
        return model

    @cached_property
    def _factors(self) -> tuple[Factor, ...]:
        return prepare(self._bound.joint)

    def _steps(self, steps: Steps) -> Sequence[Step]:
        return self._defaults.get("steps", ()) if steps is None else steps

    def _plan(self, steps: Steps = None, order: str | None = None) -> Plan:
        order = self._defaults.get("order", "sweep") if order is None else order
        if order not in ("sweep", "random"):
            raise ModelError(f'order must be "sweep" or "random", not {order!r}.')
        named = named_steps(self._factors, self._bound, self._steps(steps))
        return make_plan(self._bound.joint, self._factors, named, order == "random")

    def _recipe(self, steps: Steps, order: str | None, options: Mapping[str, Any]) -> Recipe:
        search = options.get("init") is None
        kept = self._recipes if steps is None and order is None else {}
        if search not in kept:
            kept[search] = Recipe(self._bound, self._plan(steps, order), search, self._steps(steps))
        return kept[search]


def load(path: str | PathLike[str], data: Any = None) -> Model:
    """The model of a spec file, with the file's defaults. `data` replaces the file's by name."""
    spec = read_spec(fspath(path))
    data = override(spec.data, data)
    model = Model(spec.statements, data, logp=spec.logp, energy=spec.energy, indices=spec.indices)
    model._defaults = {**spec.sample, "steps": spec.steps}
    return model


def sample(logp: Any, draws: int | None = None, *, data: Any = None, **options: Any) -> Any:
    """Sample a log-density, given in sympy or as text. The options are `Model.sample`'s."""
    return Model(logp=logp, data=data).sample(draws, **options)
