"""What is worked out from draws: expressions, pointwise densities and simulated data."""

from ppl_mh.run.predictive.densities import log_likelihood, log_prior
from ppl_mh.run.predictive.expressions import evaluate
from ppl_mh.run.predictive.predictions import predict, prior_predictive

__all__ = ["evaluate", "log_likelihood", "log_prior", "predict", "prior_predictive"]
