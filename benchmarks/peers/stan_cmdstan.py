"""CmdStan through cmdstanpy 2 (set CMDSTAN), stanc --O1. Variants: dense, centred."""

import logging
import re
from pathlib import Path

from benchmarks import harness
from benchmarks.peers import inputs
from benchmarks.references import read_reference, variables

BEST = {"kidiq": "dense", "garch11": "dense"}
MODELS = {
    "pumps": """
        data { int N; array[N] int x; vector[N] t; }
        parameters { real<lower=0> alpha, beta; vector<lower=0>[N] theta; }
        model {
          alpha ~ exponential(1); beta ~ gamma(0.1, 1); theta ~ gamma(alpha, beta);
          x ~ poisson(theta .* t);
        }""",
    "eight_schools": """
        data { int J; vector[J] y, sigma; }
        parameters { real mu; real<lower=0> tau; vector<offset=mu, multiplier=tau>[J] theta; }
        model {
          mu ~ normal(0, 5); tau ~ cauchy(0, 5); theta ~ normal(mu, tau); y ~ normal(theta, sigma);
        }""",
    "kidiq": """
        data { int N; matrix[N, 2] Xc; row_vector[2] Xmean; vector[N] kid_score; }
        parameters { real a; vector[2] b; real<lower=0> sigma; }
        model { sigma ~ cauchy(0, 2.5); kid_score ~ normal_id_glm(Xc, a, b, sigma); }
        generated quantities { vector[3] beta = append_row(a - Xmean * b, b); }""",
    "radon": """
        data { int N, J; array[N] int county_idx; matrix[N, 2] X; vector[N] log_radon; }
        parameters {
          real mu_alpha; real<lower=0> sigma_alpha, sigma_y; vector[2] beta;
          vector<offset=mu_alpha, multiplier=sigma_alpha>[J] alpha;
        }
        model {
          mu_alpha ~ normal(0, 10); beta ~ normal(0, 10);
          sigma_alpha ~ std_normal(); sigma_y ~ std_normal(); alpha ~ normal(mu_alpha, sigma_alpha);
          log_radon ~ normal_id_glm(X, alpha[county_idx], beta, sigma_y);
        }""",
    "wells": """
        data { int N; matrix[N, 5] Xc; row_vector[5] Xmean; array[N] int switched; }
        parameters { real a; vector[5] beta; }
        model { switched ~ bernoulli_logit_glm(Xc, a, beta); }
        generated quantities { real alpha = a - Xmean * beta; }""",
    "gauss_mix": """
        data { int N; vector[N] y; }
        parameters { ordered[2] mu; vector<lower=0>[2] sigma; real<lower=0, upper=1> theta; }
        model {
          vector[N] low = log(theta / sigma[1]) - 0.5 / square(sigma[1]) * square(y - mu[1]);
          vector[N] high = log((1 - theta) / sigma[2]) - 0.5 / square(sigma[2]) * square(y - mu[2]);
          target += sum(low) + sum(log1p_exp(high - low));
          mu ~ normal(0, 2); sigma ~ normal(0, 2); theta ~ beta(5, 5);
        }""",
    "garch11": """
        data { int T; vector[T] y; real sigma1; }
        parameters { real mu; real<lower=0> alpha0; real<lower=0, upper=1> alpha1, u; }
        transformed parameters { real beta1 = (1 - alpha1) * u; }
        model {
          vector[T] push = alpha0 + alpha1 * square(y - mu);
          vector[T] v;
          v[1] = square(sigma1);
          for (i in 2:T) v[i] = fma(beta1, v[i - 1], push[i - 1]);
          alpha1 ~ beta(1, 2); y ~ normal(mu, sqrt(v));
        }""",
    "rats": """
        data { int N, Npts; array[Npts] int rat; vector[Npts] x, y; real xbar; }
        transformed data { vector[Npts] age = x - xbar; }
        parameters {
          real mu_alpha, mu_beta; real<lower=0> sigma_y, sigma_alpha, sigma_beta;
          vector[N] alpha, beta;
        }
        model {
          [mu_alpha, mu_beta] ~ normal(0, 100);
          alpha ~ normal(mu_alpha, sigma_alpha); beta ~ normal(mu_beta, sigma_beta);
          y ~ normal(alpha[rat] + beta[rat] .* age, sigma_y);
        }""",
    "seeds": """
        data { int I; array[I] int n, N; matrix[I, 3] X; }
        parameters {
          real alpha0; vector[3] a; real<lower=0> tau; vector<multiplier=inv_sqrt(tau)>[I] b;
        }
        model {
          alpha0 ~ normal(0, 1000); a ~ normal(0, 1000); tau ~ gamma(0.001, 0.001);
          b ~ normal(0, inv_sqrt(tau)); n ~ binomial_logit_glm(N, X, alpha0 + b, a);
        }
        generated quantities {
          real alpha1 = a[1], alpha2 = a[2], alpha12 = a[3], sigma = inv_sqrt(tau);
        }""",
}


def build(folder, opts, scratch):
    import cmdstanpy

    name, d, reported = folder.name, inputs.load(folder), variables(read_reference(folder))
    cmdstanpy.utils.get_logger().setLevel(logging.ERROR)
    text = MODELS[name]
    if "centred" in opts:
        text = re.sub(r"<[^<>]*multiplier[^<>]*>", "", text)
    (scratch / "m.stan").write_text(text)
    model = cmdstanpy.CmdStanModel(stan_file=scratch / "m.stan", stanc_options={"O1": True})

    def run(seed):
        fit = model.sample(
            d,
            chains=harness.CHAINS,
            parallel_chains=1,
            seed=seed,
            iter_warmup=harness.WARMUP,
            iter_sampling=harness.DRAWS,
            metric="dense_e" if "dense" in opts else "diag_e",
            show_progress=False,
        )
        draws = {k: fit.stan_variable(k) for k in reported}
        tails = "".join(Path(f).read_text()[-300:] for f in fit.csv_files)
        return {
            "draws": {k: x.reshape(harness.CHAINS, -1, *x.shape[1:]) for k, x in draws.items()},
            "sample_s": sum(map(float, re.findall(r"([\d.]+) seconds \(Total\)", tails))),
            "divergences": int(sum(fit.divergences)),
        }

    return run


if __name__ == "__main__":
    harness.main("cmdstan", build, BEST)
