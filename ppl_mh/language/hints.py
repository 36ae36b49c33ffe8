"""What to write here for the habits of BUGS, PyMC, Stan and plain Python."""

import re


def _each(table: dict[str, str]) -> dict[str, str]:
    return {name: hint for names, hint in table.items() for name in names.split()}


# They are never taken as synonyms, since the parameters often differ.
DISTRIBUTIONS = _each(
    {
        "dnorm": "`Normal(mu, prec=tau)`, as a second parameter without prec= is the sd",
        "dlnorm": "`LogNormal(mu, prec=tau)`",
        "dt": "`StudentT(nu, mu, 1/sqrt(tau))`",
        "ddexp": "`Laplace(mu, 1/tau)`",
        "dlogis": "`Logistic(mu, 1/tau)`",
        "dweib": "`Weibull(v, lambda^(-1/v))`",
        "dgamma": "`Gamma(shape, rate)`",
        "dbeta": "`Beta(a, b)`",
        "dunif U": "`Uniform(lower, upper)`",
        "dexp Exp": "`Exponential(rate)`",
        "dpar": "`Pareto(shape, minimum)`",
        "dbern": "`Bernoulli(p)`",
        "dbin dbinom": "`Binomial(n, p)`, with n first",
        "dpois": "`Poisson(rate)`",
        "dnegbin": "`NegativeBinomial(r*(1 - p)/p, r)`",
        "dcat": "`Categorical(p[k])`, whose values count from 0",
        "ddirch ddirich": "`p[k] ~ Dirichlet(a[k])`",
        "dmulti": "`y[k] ~ Multinomial(n, p[k])`",
        "dmnorm": "`x[i] ~ MvNormal(mu[i], prec=T[i,j])`",
        "dwish": "`X[i,j] ~ Wishart(df, S[i,j])`, with S the inverse of BUGS's R",
        "N Gaussian": "`Normal(mu, sigma)`",
        "Flat dflat": "`x in Reals`",
        "HalfFlat": "`x in Interval(0, oo)`",
        "TruncatedNormal": "`Truncated(Normal(mu, sigma), lower=a, upper=b)`",
        "HalfStudentT": "`Truncated(StudentT(nu, 0, sigma), lower=0)`",
        "ChiSquared dchisqr": "`Gamma(nu/2, 1/2)`",
        "bernoulli_logit": "`Bernoulli(logit=eta)`",
        "GaussianRandomWalk AR": "`x[0] ~ Normal(0, 1); x[t] ~ Normal(x[t-1], sigma)`",
        "Mixture NormalMixture": "`z[i] ~ Categorical(w[k]); y[i] ~ Normal(mu[z[i]], sigma)`",
        "ZeroInflatedPoisson": "`z[i] ~ Bernoulli(psi); y[i] ~ Poisson(z[i]*rate)`",
        "Reals Integers Naturals Naturals0 Simplex Interval Range FiniteSet": "`in` before a set",
    }
)

FUNCTIONS = _each(
    {
        "pow power square": "`x^y`",
        "ln": "`log(x)`",
        "ilogit invlogit inv_logit sigmoid logistic": "`expit(x)`",
        "phi Phi pnorm": "`(1 + erf(x/sqrt(2)))/2`",
        "step": "`(x >= 0)`",
        "equals": "`(x == y)`",
        "ifelse switch": "`Piecewise((a, x > 0), (b, True))`",
        "sum": "`Sum(x[i], i)`",
        "prod": "`Product(x[i], i)`",
        "mean": "`Sum(x[i], i)/Sum(1, i)`",
        "dot inprod dot_product": "`Sum(X[i,k]*b[k], k)`",
        "softmax": "`exp(a[k])/Sum(exp(a[l]), l)`",
        "lgamma gammaln loggam": "`loggamma(x)`",
        "ceil": "`ceiling(x)`",
        "Deterministic": "`name = value`",
    }
)

KEYWORDS = _each(
    {
        "sd": "write sigma",
        "tau precision": "a precision is written prec=",
        "shape size dims": "for an array put an index on the left, as in b[k]",
        "observed": "a variable is observed if its name is in the data",
        "lower upper": "put it inside Truncated(..., lower=, upper=)",
    }
)

NAMES = _each({"inf Inf infinity Infinity": "infinity is oo", "None": "leave the argument out"})

# The first pattern to match wins. § stands just before the sign at which parsing stopped.
_SYNTAX = {
    r"§<-": "a definition is written with =",
    r"^model *§\{": "write the statements alone, without `model { }` and without loops",
    r"^for\b|§for\b|\[[^]]*§:|§[{}]$": "there are no loops or slices: an index on the left, as "
    "in y[i], runs over its range",
    r"[\[,] *§[],]": "every axis needs an index, as in x[i] or X[i,k]",
    r"\]§\[": "subscripts share one pair of brackets, as in X[i,k]",
    r"^logit§\(": "the left side is a name: write p[i] = expit(...)",
    r"^log§\(": "the left side is a name: write mu[i] = exp(...), or use LogNormal",
    r"\) *§[TI] *\(": "write Truncated(dist, lower=, upper=) or Censored(dist, lower=, upper=)",
    r"§if\b": "write Piecewise((a, x > 0), (b, True)), or `where` for only some elements",
    r"§@|%§\*%": "write a matrix product as Sum(X[i,k]*b[k], k)",
    r"^target *§\+=": "a term of the log-density goes in logp",
    r"\.toml$": "a spec file is read by mh.load",
    r"\b(pm|mh|np|pt|sp|math)§\.": "write the name without a prefix",
    r"§\.": "a name has only letters, digits and _",
    r"\bin *§\{": "write FiniteSet(a, b, ...)",
    r"§[\"'“”]": "text has no strings: a variable is named on the left, and labels are in the data",
    r"^§(//|/\*|%)": "a comment starts with #",
    r"^§[-+*/]|[-+*/,]§$": "to go on over several lines, put the expression in brackets",
    r"\b(where|require)\b.*§=": "write == to compare",
    r"[&|]§[&|]|§!": "write and, or, not",
    r"\)§,$|\) *§\w+(\[.*\])? *[~=]": "statements end at a line break or at ;",
    r"§[−–—]": "write -",
    r"§[×·⋅]": "write *",
    r"§[²³]": "write a power with ^",
    r"§[∼˜]|^[\w\[\], ]*§:": "write ~",
    r"§[≤≥≠]": "write <=, >= or !=",
}
_REACH = 80  # characters on either side, so that a long line costs no more


def syntax_hint(before: str, after: str) -> str | None:
    """Advice for text that could be parsed only so far."""
    text = f"{before.lstrip()[-_REACH:]}§{after.partition('#')[0].rstrip()[:_REACH]}"
    return next((hint for pattern, hint in _SYNTAX.items() if re.search(pattern, text)), None)
