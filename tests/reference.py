"""Judge draws against a problem's reference answer."""

import numpy as np

from benchmarks.references import element_draws, read_reference
from ppl_mh.results.inference_data import statistic

MAX_Z = 4.5
SD_TOLERANCE = 0.2
MIN_ESS = 100  # with fewer, the standard errors are so wide that anything would pass
TAIL = 0.05


def check_reference(idata, folder):
    """Assert that every parameter's mean, sd and lower tail agree with reference.json."""
    faults = [
        f"{name}: {fault}"
        for name, expected in read_reference(folder).items()
        for fault in _faults(element_draws(idata["posterior"], name), expected)
    ]
    assert not faults, "\n".join(faults)


def _faults(x, expected):
    continuous, x = not np.array_equal(x, np.round(x)), x.astype(float)
    if not (ess := _ess(x)) >= MIN_ESS:
        yield f"an ESS of {ess:.0f} is too small to judge"
        return

    error = np.hypot(x.std() / np.sqrt(ess), expected["mcse_mean"])
    if not abs(x.mean() - expected["mean"]) <= MAX_Z * error:
        yield f"mean {x.mean():.6g}, not {expected['mean']:.6g} (standard error {error:.2g})"

    if "sd" in expected and not abs(x.std() / expected["sd"] - 1) <= SD_TOLERANCE:
        yield f"sd {x.std():.4g}, not {expected['sd']:.4g}"

    if continuous and "q05" in expected:
        # The share is a binomial proportion, in our draws and in those behind the reference.
        ours = 1 / _ess(x < np.quantile(x, TAIL))
        theirs = (expected["mcse_mean"] / expected.get("sd", x.std())) ** 2
        share = (x < expected["q05"]).mean()
        if not abs(share - TAIL) <= MAX_Z * np.sqrt(TAIL * (1 - TAIL) * (ours + theirs)):
            yield f"{share:.1%} of the draws lie below the 5% quantile"


def _ess(x):
    return statistic("ess", x[None].astype(float), method="mean")[0]
