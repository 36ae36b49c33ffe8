"""Variables of which only each chain's marginals were kept.

The order of the draws is gone, so the only evidence is how well the chains agree. The means
of m chains with a total effective size ESS scatter with variance m var(x) / ESS.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ppl_mh.results.elements import labeller
from ppl_mh.results.problems import MAX_NAMES, MIN_ESS, Problem, problem

FALSE_ALARMS = 0.01  # for a whole variable, if every element has an ESS of just MIN_ESS
NOTICEABLE = 0.05  # a variance, summed over elements, that rare flips do not reach


@dataclass(frozen=True)
class Marginal:
    """Each chain's mean and variance of a variable, or of the indicator of each of its levels."""

    name: str
    mean: xr.DataArray
    variance: xr.DataArray
    level_dim: str | None


def marginals(group: xr.Dataset | None) -> Iterator[Marginal]:
    if group is None:
        return
    for key, array in group.data_vars.items():
        if "chain" not in array.dims or not array.size:
            continue
        array, name = array.transpose("chain", ...), str(key).removesuffix("_mean")
        if (level_dim := f"{key}_level") in array.dims:
            array = array.transpose(..., level_dim)
            yield Marginal(str(key), array, array * (1 - array), level_dim)
        elif name != key and f"{name}_variance" in group:
            variance = group[f"{name}_variance"].transpose(*array.dims)
            yield Marginal(name, array.rename(name), variance, None)


def marginal_problems(marginal: Marginal) -> Iterator[Problem]:
    from scipy.special import chdtri

    name, chains = marginal.name, len(marginal.mean)
    sites = marginal.mean.isel({marginal.level_dim: 0}) if marginal.level_dim else marginal.mean
    shape = (chains, sites.size // chains, -1)
    means, within = marginal.mean.values.reshape(shape), marginal.variance.values.reshape(shape)
    if np.isnan(means).any():
        yield problem("nan", "The marginals of {names} are NaN", [name])
        return
    if not (np.isfinite(means).all() and np.isfinite(within).all()):
        yield problem("drift", "The marginals of {names} are infinite", [name])
        return
    if chains == 1:
        yield problem("empty", "One chain's marginals of {names} cannot be checked", [name])
        return

    between = np.where(np.ptp(means, axis=0) > 0, means.var(axis=0, ddof=1), 0)
    total = within.mean(axis=0) + between
    activity = within.sum(axis=(1, 2))
    noticeable = NOTICEABLE if marginal.level_dim else 0
    if (activity == 0).any() and total.sum() > noticeable:
        yield problem("stuck", "{names} never moved in at least one chain", [name])
        return
    if not total.any():
        return

    # One element's ESS has only m − 1 degrees of freedom: allow for the worst of many.
    share = np.divide(between, total, out=np.zeros(total.shape), where=total > 0)
    limit = chdtri(chains - 1, FALSE_ALARMS / share.size) / (chains - 1) * chains / MIN_ESS
    worst = share.max(axis=1)
    pooled = np.average(share, weights=total if marginal.level_dim else total > 0)
    if count := int((worst > limit).sum()):
        names = list(map(labeller(sites), np.argsort(-worst)[: min(count, MAX_NAMES)]))
        yield problem("rhat", "The chains disagree on the marginals of {names}", names, count)
    elif pooled > chains / MIN_ESS and total.sum() > noticeable:
        finding = f"The marginals of {{names}} agree only as well as {chains / pooled:.0f} draws do"
        yield problem("ess", f"{finding}; {MIN_ESS} are needed", [name])
