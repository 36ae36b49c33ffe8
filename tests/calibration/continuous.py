"""Kinds of model whose unknowns are mostly continuous. Each aims at some rules of the planner."""


def conjugate(d):
    d.rows()
    d.index("j", 1, 2, 3)
    left, x = d.pick(("a", "a"), ("a[j]", f"a[{d.group()}]"))
    e = d.exposure()
    prior, laws = d.pick(
        (d.real(), [f"Normal({x}*{e}, 2)", f"LogNormal({x}, 2*{e})", f"Normal(1 - {x}, prec={e})"]),
        (d.unit(), [f"Bernoulli({x})", f"Binomial(3, 1 - {x})", f"Geometric({x})"]),
        (d.unit(), [f"Bernoulli({x}*{e}/2)", f"BetaBinomial(4, 3*{x}, 2)", f"Poisson({x})"]),
        (d.positive(), [f"Poisson({x}*{e})", f"Gamma(2, {x}*{e})", f"Exponential(scale={x})"]),
        (d.positive(), [f"Normal(0, {d.spread(x)})", f"Normal({e}, prec={x})", f"Laplace(0, {x})"]),
        (
            d.positive(),
            [f"Weibull(1.5, {x})", f"Pareto({x}, 1)", f"Beta({x}, 1)", f"Gamma({x}, 1)"],
        ),
        (d.positive(), [f"Uniform(0, {x}*{e})", f"Pareto(2, {x})", f"Uniform(-{x}, {x})"]),
        (d.positive(), [f"LogNormal(log({x}), 2)", f"Poisson({x}**2)", f"Poisson({x} + {x}*{e})"]),
        (
            d.positive(),
            [f"Censored(Exponential({x}), upper=1)", f"Censored(Poisson({x}), upper=2)"],
        ),
    )
    d.say(f"{left} ~ {prior}")
    for name in "yw"[: d.pick(1, 1, 2)]:
        d.observe(f"{name}[i]", d.pick(*laws))


def regression(d):
    size = d.rows()
    d.index("j", 1, 2, 3)
    d.index("m", 2, 3)
    d.say(f"a ~ {d.real(sd=size)}", f"b[j] ~ {d.real()}", f"c[m] ~ {d.real(sd=size)}")
    x, g = d.covariate(size=size), d.group("m")
    terms = [
        d.pick("a", f"a*{x}", f"a*{x} + a", f"a*b[0]*{x}", f"tanh(a)*{x}"),
        d.pick(f"Sum({d.covariate('i,j', size)}*b[j], j)", f"b[{d.group()}]*{x}", f"b[0]*{x}"),
        d.pick(f"c[{g}]", f"c[{g}] - c[{d.group('m')}]", f"c[i % 2]*{x}", f"c[{g}]*({x} > 0)"),
    ]
    sd = d.scale("s") if d.maybe(0.7) else "1"
    sd = d.pick(sd, sd, f"{sd}*{d.exposure()}")
    mean = " + ".join(terms)
    if d.maybe(0.3):
        d.say(f"eta[i] = {mean}")
        mean = "eta[i]"
    d.observe("y[i]", d.response(mean, sd))


def grouped_squares(d):
    """Normal rows, enough of them to be summed once, with coefficients and scales by group."""
    d.index("i", 20, 40, 70)
    d.index("j", 2, 3)
    g, x = d.group(), d.covariate(size=0.5)
    d.say(f"a[j] ~ {d.real(sd=0.4)}", f"b[j] ~ {d.real(sd=0.5)}", f"c ~ {d.real(sd=0.4)}")
    d.say(f"s[j] ~ {d.pick('Gamma(20, 10)', 'InverseGamma(20, 40)', 'LogNormal(0.7, 0.2)')}")
    mean = d.pick(
        f"a[{g}] + b[{g}]*{x} + c*{d.covariate()}",
        f"a[{g}] + b[{d.group()}] + c*{x}",
        f"a[{g}] + b[{g}] + c",
        f"a[{g}]*c + b[0]*{x}",
        f"Piecewise((a[{g}], {x} > 0), (b[{g}] + c, True))",
    )
    sd = d.pick("s[0]", f"s[{g}]", f"s[{d.group()}]", f"sqrt(s[{g}]*{d.exposure()})")
    if d.maybe(0.3):
        d.observe("y[i]", f"Normal({mean}, {sd}) where i < 15")
        d.observe("y[i]", f"Normal(c, {sd}) where i >= 15")
    else:
        d.observe("y[i]", f"Normal({mean}, {d.spread(sd)})")


def hierarchy(d):
    size = d.rows()
    d.index("j", 2, 3, 5)
    d.index("m", 2)
    d.say(f"mu ~ {d.real()}")
    tau, location = d.scale("tau"), "mu"
    if d.maybe(0.3):
        d.say(f"c[m] ~ {d.real('mu', d.pick(tau, 0.7))}")
        location = f"c[{d.group('m', 'j')}]"
    location = d.pick(location, location, f"{location}*{d.covariate('j')}", f"{location} + tau")
    tau = d.pick(tau, tau, f"{tau}*{d.exposure('j')}")
    effect = f"a[{d.group()}]"
    if d.maybe(0.2):
        d.say(f"z[j] ~ {d.real(0, 1)}", f"a[j] = {location} + {tau}*z[j]")
    else:
        d.say(f"a[j] ~ {d.real(location, tau)}")
    sd = d.pick("1", "1", tau.replace("[j]", "[0]"), None) or d.scale("s")
    d.observe("y[i]", d.response(f"{size}*{effect}", sd))


def rates(d):
    """Conjugate effects under parameters that are not, so that they are integrated out."""
    d.index("i", 2, 4, 7)
    d.index("j", 2, 4)
    d.say(f"a ~ {d.positive(2)}", f"b ~ {d.positive(2)}")
    i, x = d.pick(("i", f"r[{d.group()}]"), ("j", "r[j]"))
    e = d.exposure(i)
    prior, laws = d.pick(
        ("Gamma(1 + a, b)", [f"Poisson({x}*{e})", f"Exponential({x})", f"Normal(0, prec={x})"]),
        ("Gamma(1 + a, 1 + a)", [f"Poisson({x}*b)", f"Gamma(1 + b, {x})", f"Normal(b, prec={x})"]),
        ("InverseGamma(2 + a, b)", [f"Normal(0, var={x})", f"Normal(a, var={x}*{e})"]),
        ("Beta(1 + a, 1 + b)", [f"Binomial(5, {x})", f"Geometric({x})", f"Bernoulli({x})"]),
        ("LogNormal(log(a), b/3)", [f"Poisson({x})", f"LogNormal(log({x}), 1)"]),
        (d.positive("a"), [d.count(f"{x}*b"), d.positive(f"{x}*b")]),
    )
    d.say(f"r[j] ~ {prior}")
    d.observe(f"y[{i}]", d.pick(*laws))


def series(d):
    d.index("t", 3, 5, 8)
    sd = d.scale("s")
    d.say(f"rho ~ {d.pick('Uniform(-0.9, 0.9)', 'Normal(0, 0.4)', d.unit())}")
    mean = d.pick(
        "h[t-1]",
        "rho*h[t-1]",
        f"rho*h[t-1] + {d.covariate('t')}",
        "sin(h[t-1]) + rho",
        "Piecewise((h[t-1] - rho*h[t-2], t > 1), (h[0], True))",
        "rho*Sum(h[u], (u, 0, t - 1))/t",
        "Piecewise((rho*h[t-1], h[t-1] > 0), (0.5, True))",
    )
    d.say(d.pick(f"h[0] ~ {d.real()}", f"h[0] ~ Normal(0, {sd})", "h[0] = 0.5"))
    if d.maybe(0.25) and "=" not in d.case.lines[-1]:
        d.observe("h[t]", d.real(mean, sd))
    else:
        d.say(f"h[t] ~ {d.real(mean, sd)}")
        d.observe("y[t]", d.response(d.pick("h[t]", "h[t]", "h[t]/2 + rho"), "1.5"))


def recursion(d):
    d.index("t", 3, 6, 10)
    d.say(f"a ~ {d.real()}", f"b ~ {d.unit()}", f"s ~ {d.positive()}")
    match d.pick("variance", "errors", "shocks", "pair"):
        case "variance":
            d.say("v[0] = s", "v[t] = s + b*v[t-1]/2 + 0.3*(y[t-1] - a)**2")
            d.observe("y[t]", d.real("a", "sqrt(v[t])"))
        case "errors":
            d.say("v[0] = a", "v[t] = a + b*(y[t-1] - v[t-1])")
            d.observe("y[t]", d.real("v[t]", "s"))
        case "shocks":
            d.say(f"e[t] ~ {d.pick(d.real(), 'Bernoulli(b)')}", "v[0] = a + e[0]")
            d.say(f"v[t] = {d.pick('b*v[t-1]', 'v[t-1]', 'tanh(v[t-1])')} + {d.pick('s*', '')}e[t]")
            d.observe("y[t]", d.response("v[t]", "2"))
        case "pair":
            d.say("v[0] = a", "w[0] = b", "v[t] = b*v[t-1] + w[t-1]", "w[t] = sin(v[t]) - w[t-1]/2")
            d.observe("y[t]", d.response(d.pick("v[t]", "w[t]", "v[t] - w[t]"), "s"))


def constrained(d):
    d.index("i", 2, 5)
    n = d.index("j", 2, 3)
    law = d.pick(d.real, d.positive, d.unit)
    d.say(f"a ~ {law()}", f"c[j] ~ {law()}")
    x = d.covariate("j")
    d.say(
        d.pick(
            *[f"b ~ {law()}"] * 4,
            "b ~ Uniform(a - 1, a + Abs(c[0]))",
            "b ~ Truncated(Normal(0, 1.5), lower=Min(a, 2))",
            "b ~ Truncated(Logistic(c[0], 1), lower=a - 1, upper=a + 1)",
            "b in Interval(a, a + 1 + c[1]**2)",
            "b in Interval(-1, 1)",
        )
    )
    requirements = [
        *("a < b", "a + b < 1.5", "a - 2*b < c[0]", "a*b < 0.5", "a**2 + b**2 < 2"),
        *("c[j] < a + 0.5", "c[0] < c[1]", f"{x}*c[j] < 0.5 + b", f"{x}*a < 0.7"),
        *("Sum(c[j], j) < 1.5", "Abs(a - b) < 1", "Or(a < 0.5, b > 0.5)", "a*c[j] < 0.8"),
        *(f"c[j] <= c[Min(j + 1, {n - 1})]", "Max(a, b) > 0.4", "And(a > 0.2, c[0] < a)"),
    ]
    d.say(*{f"require {d.pick(*requirements)}": 0 for _ in range(d.pick(0, 1, 1, 2))})
    mean = d.pick(f"c[{d.group()}]", f"a + b*{d.covariate()}", f"c[{d.group()}] - a + b")
    d.observe("y[i]", d.response(mean, "1.5"))


def simplexes(d):
    d.index("i", 2, 6, 70)
    d.index("k", 2, 3, 4)
    d.index("j", 1, 2)
    d.say(f"a ~ {d.positive()}")
    weight = d.pick("1", "3", f"2*{d.exposure('k')}", "1 + a", f"1 + a*{d.exposure('k')}")
    left, p = d.pick(("p[k]", "p[{}]"), ("p[j,k]", f"p[{d.group()},{{}}]"))
    d.say(f"{left} {d.pick(*[f'~ Dirichlet({weight})'] * 4, 'in Simplex')}")
    each = p.format("k")
    d.observe(
        *d.pick(
            ("y[i]", f"Categorical({each})"),
            ("y[i]", f"Categorical({each}/2 + 0.5/{d.case.indices['k']})"),
            ("y[i,k]", f"Multinomial(3, {each})"),
            ("y[i,k]", f"Dirichlet(1 + a*{each})"),
            ("y[i,k]", f"Poisson(a*{each})"),
            ("y[i]", f"Bernoulli({p.format(0)})"),
            ("y[i]", d.response(f"Sum({each}*{d.covariate('i,k')}, k)", "a")),
        )
    )
    if left == "p[k]" and d.maybe(0.2):
        d.say("require p[0] < p[1]")


def matrices(d):
    d.index("i", 1, 3, 6)
    n = d.index("k l", 2, 2, 3)
    known, nu = d.positive_definite(), n + d.pick(2, 4.5)
    kind = d.pick("Wishart", "InverseWishart", "LKJ", "scaled", "kernel")
    if kind in ("scaled", "kernel"):
        d.say(f"s ~ {d.positive()}")
        C = f"s*{known}" if kind == "scaled" else "exp(-(k - l)**2/s) + 0.5*KroneckerDelta(k, l)"
    elif kind == "LKJ":
        d.say(f"R[k,l] ~ LKJ({d.pick(1, 2, 3.5)})", f"s[k] ~ {d.positive()}")
        C = d.pick("R[k,l]", "s[k]*R[k,l]*s[l]")
    elif d.maybe():
        d.say(f"W[k,l] ~ {kind}({nu}, {known})")
        C = "W[k,l]"
    else:
        d.say(f"s ~ {d.positive()}")
        scale = d.pick(known, f"s*{known}", "KroneckerDelta(k, l)")
        d.say(f"W[k,l] ~ {kind}({d.pick(nu, nu, f'{nu} + s')}, {scale})")
        C = d.pick("W[k,l]", "W[k,l]", "s*W[k,l]", f"W[k,l] + {known}")
    spread = d.pick("cov=", "prec=", "prec=" if kind == "Wishart" else "cov=") + C
    d.say(f"mu[k] ~ {d.pick(d.real(), f'MvNormal(0, cov={known})', f'MvNormal(0.5, {spread})')}")
    if d.maybe():
        d.observe("y[i,k]", f"MvNormal({d.pick('mu[k]', f'mu[k]*{d.covariate()}')}, {spread})")
    else:
        d.say(f"b[i,k] ~ MvNormal(mu[k], {spread})")
        d.observe(
            *d.pick(
                ("y[i,k]", d.response("b[i,k]/2", "2")),
                ("y[i]", d.response("b[i,0] - b[i,1]", "2")),
            )
        )


def raw_terms(d):
    """Densities typed out, with neighbours that can be one element, and sums inside functions."""
    n = d.index("j m", 2, 3, 4)
    d.index("i", 3, 6)
    d.say(f"s ~ {d.positive()}")
    if d.maybe():
        d.say("a[j] in Reals")
        d.logp(d.pick("-Sum(a[j]**2, j)/2", "-Sum(a[j]**4, j)/3", "-Sum((a[j] - 0.5)**2, j)"))
    else:
        d.say(f"a[j] ~ {d.pick(d.real, d.real, d.positive, d.unit)()}")
    u, v, w = d.group(), d.group(), d.covariate("j,m", 0.5)
    for _ in range(d.pick(1, 2)):
        d.logp(
            d.pick(
                f"-s*Sum((a[{u}] - a[{v}])**2, i)/4",
                f"-Sum(Abs(a[{u}] - a[{v}]), i)/3",
                f"-Sum((a[j] - a[(j + 1) % {n}])**2, j)*s/2",
                f"-Sum((a[j] - Sum({w}*a[m], m))**2, j)/2",
                f"-Sum((a[j] - a[{n - 1} - j])**2 + a[j]/3, j)/2",
                "-Sum((a[j] - a[m])**2, (m, 0, j), j)/4",
                "-(Sum(a[j], j) - s)**2/2",
                f"-Sum((a[j] - Sum(a[m], m)/{n})**2, j)",
                "-log(Sum(exp(a[j]), j))",
                "-log(1 + Product(a[j]**2, j))",
                f"Sum(cos(a[{u}]*a[{v}]), i)/2",
                f"-Sum(Max(a[{u}], s)**2, i)/6",
                "-Sum(Piecewise((a[j]**2, a[j] < s), (s*a[j], True)), j)/2",
                f"Sum({d.exposure()}*log(s) - s*a[{u}]**2, i)/3",
            )
        )


KINDS = [
    *(conjugate, regression, grouped_squares, hierarchy, rates, series, recursion),
    *(constrained, simplexes, matrices, raw_terms),
]
