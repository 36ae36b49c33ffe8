"""Derived and compiled samplers for models written in sympy."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `ppl-mh --help` imports no heavy library.
_EXPORTS = {
    "errors": "ConvergenceWarning ModelError",
    "exact.chain": "MarkovChain",
    "language.symbolic": (
        "Bernoulli Beta BetaBinomial Binomial Categorical Cauchy Censored Dirichlet "
        "DiscreteUniform Exponential Gamma Geometric HalfCauchy HalfNormal InverseGamma "
        "InverseWishart LKJ Laplace LogNormal Logistic Multinomial MvNormal NegativeBinomial "
        "Normal Pareto Poisson StudentT Truncated Uniform Weibull Wishart"
    ),
    "language.statements": "Simplex indicator indices",
    "language.steps": "Gibbs MH NUTS Slice SwendsenWang",
    "model": "Model load sample",
    "results.diagnosis": "diagnose",
    "results.plots": "plot_burn_in",
    "results.report": "report",
}
_HOMES = {name: home for home, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
