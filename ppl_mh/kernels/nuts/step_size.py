"""The step size, tuned by stochastic approximation towards a target acceptance rate.

The gain falls only when the error changes sign (Kesten 1958), so a step size that is far out
moves geometrically and one that is near settles.
"""

import math

from ppl_mh.kernels.nuts.chain import Chain, method

SMALLEST, LARGEST = 1e-30, 4.0


def natural_step_size(chain: Chain) -> float:
    """About right for a standard normal target."""
    return chain.d**-0.25


@method("void()")
def tune_step_size(chain: Chain) -> None:
    # The rejection rate goes as the square of the step size, so this is a Newton step in its log.
    error = (chain.acceptance_rate - chain.target_accept) / (2.0 * (1.0 - chain.target_accept))
    if error * chain.last_error < 0.0:
        chain.reversals += 1.0
    chain.last_error = error
    change = max(error / (1.0 + chain.reversals), -1.0)
    chain.step_size = min(max(chain.step_size * math.exp(change), SMALLEST), LARGEST)


@method("void(float64)")
def loosen_step_size(chain: Chain, change: float) -> None:
    """Allow for a metric whose lengths have just changed by up to the given factor."""
    chain.reversals = min(chain.reversals, 2.0 / max(math.log(change), 0.01))
    if change > 3.0:
        # Too long a step is found out in one gradient, and too short a one takes hundreds.
        chain.step_size = 0.7 * natural_step_size(chain)
        chain.reversals = 0.0
