"""Kinds of model that sit at the edges of the rules: supports, domains, ties and odd subscripts."""


def typed_families(d):
    """Sufficient statistics typed out, with weights of either sign where the support allows."""
    d.index("j", 1, 3)
    d.say(f"s ~ {d.positive()}", f"c ~ {d.real()}")
    x, total = d.pick(("a", "({})"), ("a[j]", "Sum({}, j)"))
    own = (d.exposure("j"), f"{d.exposure('j')}*s") * (x != "a")
    rate = d.pick("1", "1.7", "s", *own)
    free = d.pick("c", "-1.5", "0.6", "s", *(d.covariate("j"),) * (x != "a"))
    power = d.pick(1, 1, 2, 0.5, -1, -2, "s")
    low, high = d.pick(0.3, 0.3, "s/(4 + 2*s)"), d.pick(0.9, "(1 + s)/(1.5 + s)")
    support, requirement, term = d.pick(
        ("Interval(0, oo)", "", f"{d.pick(0, 1, -0.3)}*log({x}) - {rate}*{x}**{d.pick(1, 2, 1.5)}"),
        ("Interval(0, oo)", "", f"-3*log({x}) - {rate}/{x}"),
        ("Interval(0, oo)", "", f"-(0.5 + {rate})*log({x})**2 + {free}*log({x})/2"),
        ("Reals", f"{x} > 0", f"{d.pick(0, 1)}*log({x}) - {rate}*{x}".replace("0*log", "0*sin")),
        ("Reals", f"{x} > c", f"-(0.5 + {rate})*{x}**2 + {free}*{x}/2"),
        ("Reals", f"Abs({x}) < s", f"{free}*{x}"),
        (f"Interval({low}, oo)", "", f"-(2.5 + {rate})*log({x})"),
        (f"Interval({low}, oo)", "", f"{free}*log({x}) - {rate}*{x}"),
        (f"Interval({low}, {high})", "", f"{free}*log({x}) + {d.pick('c', -1, 2)}*{x}**{power}/4"),
        (f"Interval({low}, {high})", "", f"{free}*log({x}) + {d.pick('c', -2, 2)}*log(1 - {x})"),
        (f"Interval({low}, {high})", "", f"{free}*log({x})**2 + c*log({x})"),
        ("Interval(-1, 2)", "", f"{free}*{x}**2/2 + c*{x}"),
        ("Interval(-1, 2)", "", f"{free}*{x}"),
        ("Interval(-1, 2)", f"{x} > 0", f"log({x}) + {rate}*log(2 - {x})"),
        ("Interval(-2, 0)", "", f"{rate}*{x} + log({x}**2)"),
        ("Interval(0, 1)", "", f"{rate}*log({x}*(1 - {x})) + log(s - s*{x})"),
    )
    d.say(f"{x} in {support}", *[f"require {requirement}"] * bool(requirement))
    d.logp(total.format(term))


def whole_numbers(d):
    """Strict and fractional bounds, which mean more on the integers than on the reals."""
    d.index("j", 2, 3)
    d.index("i", 2, 4)
    d.say(f"r ~ {d.positive(d.pick(1, 3))}", f"m ~ {d.pick('Poisson(2)', 'Binomial(3, 0.4)')}")
    left, n = d.pick(("n", "n"), ("n[j]", f"n[{d.group()}]"))
    total = "({})" if left == "n" else "Sum({}, j)"
    if d.maybe(0.25):
        d.say(f"{left} in {d.pick('Integers', 'Range(-3, 4)', 'Range(-2, m + 1)')}")
        d.logp(total.format(d.pick(f"-({left} - r)**2/8", f"-Abs({left})/2 - {left}**2/20")))
    else:
        d.say(f"{left} ~ {d.pick('Poisson(r)', 'Poisson(r)', 'Poisson(r*m)', d.count('r'))}")
        if d.maybe(0.3):
            d.observe("y[i]", d.pick(f"Binomial({n}, 0.4)", f"Binomial({n} + m, 0.5)"))
    bound = d.pick("0", "0", "1", "m", "0.5", "r", "m - 1", "m/2")
    scaled = d.pick(left, left, left, f"2*{left}", f"{left}/2", f"{left} + m")
    d.say(f"require {scaled} {d.pick('>', '>', '>=', '<', '<=', '!=')} {bound}")


def domains(d):
    """Priors that allow what the likelihood does not, and elements that no row restricts."""
    d.index("i", 1, 2, 4)
    d.index("j", 2, 4)
    d.say(f"a[j] ~ {d.pick(d.real(0.6, 0.6), 'Poisson(1.5)', 'DiscreteUniform(-1, 2)')}")
    d.say(f"s ~ {d.positive()}")
    at = d.group()
    if d.maybe(0.3):
        d.say(f"z[i] ~ DiscreteUniform(0, {d.case.indices['j'] - 1})")
        at = "z[i]"
    x = f"a[{at}]"
    law = d.pick(
        *(f"Poisson({x})", f"Poisson({x}*s)", f"Exponential({x})", f"Gamma({x}, s)"),
        *(f"Normal(s, {x})", f"Normal(0, var={x})", f"Normal(sqrt({x}), s)", f"Bernoulli({x}/2)"),
        *(f"Normal(log({x}), s)", f"Normal(1/{x}, s)", f"Beta({x}, 2)", f"Weibull({x}, s)"),
        f"Normal(Piecewise((sqrt({x}), {x} > 0), (s, True)), 1)",
        f"Normal(Piecewise((log({x}), {d.covariate()} > 0), ({x}, True)), s)",
        f"Poisson(Max({x}, 0)*s)",
    )
    d.observe("y[i]", law, gaps=False)


def tables(d):
    """An unknown with two axes, read across its diagonal and stated in parts."""
    n = d.index("j m", 2, 3)
    d.index("i", 3, 6)
    d.say(f"s ~ {d.positive()}", f"c[j] ~ {d.real()}")
    law = d.pick(
        lambda mu: d.real(mu, "s"),
        lambda mu: f"Normal({mu}, s)",
        lambda mu: f"Bernoulli(logit={mu})",
        lambda mu: d.positive(f"exp(sin({mu}))"),
    )
    first, rest = d.pick(
        ("c[j] where m <= j", "a[m,j] where m > j"),
        ("c[j] where m == j", "a[j,j] - a[m,m] where m != j"),
        ("c[j] where m == 0", "a[j,m-1] where m > 0"),
        ("c[m] where j == 0", f"(a[j-1,m] + a[j-1,(m + 1) % {n}])/2 where j > 0"),
        ("c[j] - c[m] where j < m", "c[j]*c[m] where j >= m"),
    )
    for mean, guard in (part.split(" where ") for part in (first, rest)):
        d.say(f"a[j,m] ~ {law(mean)} where {guard}")
    u, v = d.group(), d.group()
    mean = d.pick(
        *(f"a[{u},{v}]", f"a[{u},{v}] - a[{v},{u}]", f"a[{u},{u}] + a[{u},{v}]"),
        *(f"Sum(a[{u},m]*a[m,{v}], m)/2", f"Sum(a[j,j], j) + a[0,{v}]", f"a[{u},a[0,0] > 0.5]"),
    )
    d.observe("y[i]", d.response(mean, "1.5"))


def layers(d):
    """Discrete unknowns that depend on each other, and effects chosen by them."""
    d.index("i", 2, 4)
    d.index("j", 2, 3)
    d.index("k", 2, 3)
    d.say("p[k] ~ Dirichlet(2)", "z[j] ~ Categorical(p[k])", f"q[k] ~ {d.unit()}")
    d.say(f"r[k] ~ {d.positive()}")
    z = f"z[{d.group()}]"
    middle = d.pick(f"Bernoulli(q[{z}])", "Bernoulli(q[0])", f"Poisson(r[{z}])", "Poisson(r[0])")
    d.say(f"w[i] ~ {d.pick(middle, middle, f'Gamma(2, r[{z}])', f'Beta(1 + r[{z}], 2)')}")
    d.observe(
        "y[i]",
        d.pick(
            *(f"Poisson(w[i]*r[{z}])", "Poisson(w[i]*r[1])", f"Normal(w[i] + {z}, r[0])"),
            *(f"Exponential(r[Max({z}, w[i] > 0.5)])", f"Normal(r[{z}], prec=1 + w[i])"),
            f"Bernoulli(Piecewise((q[{z}], w[i] > 0.5), (1 - q[1], True)))",
        ),
    )


def formulas(d):
    """A bounded function of a random formula, with every special function and nested sums."""
    d.index("j m", 2, 3)
    d.index("i", 3, 20, 70)
    d.say(f"a[j] ~ {d.real()}", f"s[j] ~ {d.positive()}", f"p ~ {d.unit()}")

    def element(name, over):
        return f"{name}[{d.pick(0, *(d.group('j', i) if i == 'i' else i for i in over * 3))}]"

    def positive(depth, over):
        if depth <= 0:
            return d.pick(element("s", over), element("s", over), "p")
        x, u = real(depth - 1, over), positive(depth - 1, over)
        return d.pick(
            *(u, f"exp(sin({x}))", f"expit({x})", f"sqrt({u})", f"({u} + ({x})**2)", f"({u})**p"),
            *(f"erfc(tanh({x}))", f"cosh(atan({x}))", f"log(1 + exp({x}))", f"Max({u}, {x})"),
        )

    def real(depth, over):
        if depth <= 0:
            return d.pick(*[element("a", over)] * 3, positive(0, over), d.covariate(over[-1]))
        if (inner := next((i for i in "jm" if i not in over), None)) and d.maybe(0.35):
            x = real(depth - 1, over + inner)
            forms = ["Sum({}, {})"] * 3 + ["log(Sum(exp({}), {}))", "Product(1.5 + sin({}), {})"]
            return d.pick(*forms).format(x, inner)
        x, y, u = real(depth - 1, over), real(depth - 1, over), positive(depth - 1, over)
        name = d.pick("sin", "cos", "tanh", "atan", "asinh", "erf", "Abs")
        return d.pick(
            *(f"({x} - {y})", f"({x})*({y})", f"({x})/(0.3 + {u})", f"{name}({x})", f"{name}({x})"),
            *(f"log({u})", f"loggamma(0.2 + {u})", f"digamma(0.5 + {u})", f"Min({x}, {y})"),
            *(f"Piecewise(({x}, {y} > 0.2), ({u}, True))", f"atan2({x}, {u})", f"logit(p)*{x}"),
        )

    outer = d.pick("sin({})", "tanh({})", "-log(1 + ({})**2)", "-Abs({})/2")
    d.logp(f"Sum({outer.format(real(3, 'i'))}, i)*{round(2 / d.case.indices['i'], 2)}")


KINDS = [typed_families, whole_numbers, domains, tables, layers, formulas]
