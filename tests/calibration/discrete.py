"""Kinds of model with discrete unknowns, and models with no design at all."""

import ppl_mh as mh


def mixture(d):
    d.index("i", 2, 4, 7)
    n = d.index("k", 2, 2, 3, 5, 9)
    if n == 2 and d.maybe():
        d.say(f"p ~ {d.unit()}", "z[i] ~ Bernoulli(p)")
    else:
        d.say("p[k] ~ Dirichlet(2)", "z[i] ~ Categorical(p[k])")
    if d.maybe(0.3):
        d.say(f"r[k] ~ {d.positive()}")
        d.observe("y[i]", d.pick(d.count, d.positive)(f"r[z[i]]*{d.exposure()}"))
        return
    d.say(f"mu[k] ~ {d.real(d.pick(0, f'k/{n}'))}", f"s[k] ~ {d.positive()}")
    if d.maybe(0.3):
        d.say("require mu[0] < mu[1]")
    mean = d.pick(
        *("mu[z[i]]", "mu[z[i]]", f"mu[z[i]]*{d.covariate()}", "mu[0] + mu[1]*z[i]/2"),
        "Piecewise((mu[0], z[i] == 0), (mu[1], True))",
        "Sum((z[i] == k)*mu[k], k)",
    )
    if d.maybe(0.25):
        d.say(f"h[i] {d.pick(f'= {mean}', f'~ Normal({mean}, 1)')}")
        mean = "h[i]"
    d.observe("y[i]", d.response(mean, d.pick("1", "s[0]", "s[z[i]]")))


def indicators(d):
    size = d.rows()
    d.index("j", 1, 2, 4)
    d.say(f"p ~ {d.unit()}", f"b[j] ~ {d.real()}")
    d.say(f"z[j] ~ Bernoulli({d.pick('p', 'p', 'logit=b[j]', '0.3')})")
    g, x = d.group(), d.covariate("i,j", size)
    d.observe(
        "y[i]",
        d.pick(
            d.response(f"Sum(z[j]*b[j]*{x}, j)"),
            d.response(f"{size}*z[{g}]*b[{g}]"),
            d.response(f"{size}*(z[{g}] - z[{d.group()}]) + {size}*b[0]"),
            f"Poisson(z[{g}]*exp({size}*b[{g}]))",
            f"Bernoulli(z[{g}]*p)",
            f"Binomial(2, Piecewise((p, z[{g}] == 1), (0.4, True)))",
            f"Normal(b[{g}]*{size}, 1 + z[{g}]*p)",
        ),
    )
    d.moves.append(mh.MH("z[j]", "1 - z[j]"))


def markov_chain(d):
    d.index("t", 2, 4, 7)
    n = d.index("j k", 2, 3)
    d.index("i", 2)
    at = d.pick("", "", "i,")
    d.say("P[j,k] ~ Dirichlet(2)", f"mu[k] ~ {d.real('k - 1')}", f"p ~ {d.unit()}")
    last, now = f"z[{at}t-1]", f"z[{at}t]"
    d.say(f"z[{at}0] {d.pick(f'~ DiscreteUniform(0, {n - 1})', '~ Categorical(P[0,k])', '= 0')}")
    law = d.pick(
        *[f"Categorical(P[{last},k])"] * 3,
        f"Binomial({n - 1}, expit(mu[0] + {last}))",
        f"Categorical(Piecewise((p, k == {last}), ((1 - p)/{n - 1}, True)))",
        f"DiscreteUniform({last}, {n - 1})",
        f"Categorical(Piecewise((P[z[{at}t-2],k], t > 1), (P[{last},k], True)))",
    )
    if d.maybe(0.15) and "~" in d.case.lines[-1]:
        d.observe(now, law)
        return
    d.say(f"{now} ~ {law}")
    mean = d.pick(f"mu[{now}]", f"mu[{now}]", f"Piecewise((mu[{now}] - {last}, t > 0), (0, True))")
    d.observe(f"y[{at}t]", d.response(mean, "1.5"))


def counts(d):
    d.index("j", 1, 3)
    d.index("i", 1, 3, 5)
    d.say(f"r ~ {d.positive(d.pick(2, 5, 30))}", f"p ~ {d.unit()}")
    left, n = d.pick(("n", "n"), ("n[j]", f"n[{d.group()}]"))
    prior = d.pick(
        d.count("r"), d.count("r"), "Poisson(r)", "Binomial(12, p)", "DiscreteUniform(1, 40)"
    )
    d.say(f"{left} ~ {prior}")
    if d.maybe(0.25):
        most = n.replace("[i]", "[0]")
        d.say(f"m ~ {d.pick(f'Binomial({most}, p)', f'DiscreteUniform(0, {most})')}")
        n = "m"
    if d.maybe(0.15):
        d.say(f"require {left} {d.pick('>= 2', '< 2*r', '!= 3')}")
    d.observe(
        "y[i]",
        d.pick(
            *[f"Binomial({n}, p)"] * 3,
            f"Poisson(0.5 + p*{n})",
            f"Normal({n}, 3)",
            f"DiscreteUniform(0, {n})",
            f"Gamma(1 + {n}, r)",
        ),
    )


def change_point(d):
    n = d.index("t", 4, 10, 70)
    d.index("k", 2)
    d.say(d.pick(f"c ~ DiscreteUniform(0, {n})", f"c in Range(1, {n})", f"c ~ Uniform(0, {n})"))
    d.say(f"r[k] ~ {d.positive()}")
    rate = d.pick(
        *("Piecewise((r[0], t < c), (r[1], True))", "r[t >= c]", "r[0] + r[1]*(t > c)"),
        f"r[0] + r[1]*Max(t - c, 0)/{n}",
    )
    d.observe("y[t]", d.pick(f"Poisson({rate})", f"Exponential({rate})", f"Normal({rate}, 2)"))


def field(d):
    n = d.index("i j", 1, 2, 3, 4)
    d.index("e", 3, 6)
    values = d.pick("FiniteSet(-1, 1)", "Range(0, 2)", "Range(-1, 2)", "FiniteSet(-0.5, 0, 1.5)")
    J = d.pick(d.number(-0.4, 0.4), "J/3")
    if J == "J/3":
        d.say(f"J ~ {d.unit()}")
    bond = d.pick("({})*({})", "({} == {})", "Abs({} - {})").format
    if d.maybe():
        d.say(f"s[i,j] in {values}")
        pairs = f"{bond('s[i,j]', f's[(i + 1) % {n},j]')} + {bond('s[i,j]', f's[i,(j + 1) % {n}]')}"
        d.logp(f"{J}*Sum({pairs}, i, j)/2")
        d.observe("y[i,j]", d.response("s[i,j]", "3"))
        return
    d.say(f"s[i] in {values}")
    u, v = d.group("i", "e"), d.group("i", "e")
    d.logp(
        d.pick(
            f"{J}*Sum({bond(f's[{u}]', f's[{v}]')}, e)",
            f"{J}*Sum({d.covariate('i,j')}*{bond('s[i]', 's[j]')}, i, j)",
            f"{J}*Sum({bond('s[i]', 's[i+1]')}, (i, 0, {max(n - 2, 0)}))" if n > 1 else "s[0]",
            f"{J}*Sum(s[i], i)**2/{n}",
            f"{J}*Sum(s[{u}]*s[{v}]*s[0], e)",
        )
    )
    if d.maybe(0.3):
        d.say(f"require {d.pick('Sum(s[i], i) <= 1', f's[0] <= s[{n - 1}]', 's[i] <= s[0]')}")
    d.observe("y[i]", d.response("s[i]", "2"))


def network(d):
    """Each variable has a random law whose parameters are random functions of the earlier ones."""
    d.index("j", 2, 3)
    d.index("i", 2, 4)
    parents = {"real": [], "positive": [], "unit": [], "count": []}

    def read(kinds, over):
        options = [parent for kind in kinds.split() for parent in parents[kind]]
        if not options:
            return str(d.number(0.3, 0.9))
        name, indexed = d.pick(*options)
        if not indexed:
            return name
        gathered = [f"{name}[{d.group('j', over)}]"] * 2 if over else []
        return d.pick(*[f"{name}[j]"] * 3 * (over == "j"), *gathered, f"{name}[0]", f"{name}[1]")

    def real(over):
        a, b = (read("real real real positive unit count", over) for _ in range(2))
        return d.pick(
            *(a, a, f"{a} - {b}", f"{a}*{b}/2", f"{a}/2 + 1", f"Min({a}, {b})", f"sin({a})"),
            *(f"log({positive(over)})", f"Piecewise(({a}, {b} > 0.6), (-{b}, True))"),
        )

    def positive(over):
        a, b, x = read("positive unit", over), read("positive", over), read("real count", over)
        return d.pick(
            a, b, b, f"{a}*{b}", f"{a} + {b}", f"sqrt({a})", f"exp({x}/3)", f"1 + Abs({x})"
        )

    def law(kind, over):
        if kind == "real":
            return d.real(real(over), d.pick(None, f"({positive(over)})"))
        if kind == "positive":
            return d.positive(f"({positive(over)})")
        if kind == "unit":
            return d.pick(d.unit(), f"Beta(1 + {positive(over)}, 1 + {positive(over)})")
        chance = d.pick(read("unit", over), f"expit({real(over)})")
        return d.pick(
            f"Bernoulli({chance})", f"Binomial(3, {chance})", d.count(f"({positive(over)})")
        )

    for name in "abcde"[: d.pick(2, 3, 4, 5)]:
        kind, over = d.pick("real", *parents), d.pick("", "j")
        d.say(f"{name}{'[j]' * len(over)} ~ {law(kind, over)}")
        parents[kind].append((name, over))
    for name in "yw":
        d.observe(f"{name}[i]", law(d.pick("real", *parents), "i"))


KINDS = [mixture, indicators, markov_chain, counts, change_point, field, network, network]
