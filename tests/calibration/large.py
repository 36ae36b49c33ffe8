"""Kinds of model with enough rows, sites or dimensions for the rules that wait for size."""

import numpy as np

import ppl_mh as mh


def lattice(d):
    """Raw couplings are weak, for the reference's sake. Those written as laws can be strong."""
    d.say(f"J ~ {d.unit()}", f"h ~ {d.real()}")
    J = d.pick("J", "J", d.number(0.5, 1))
    if d.maybe(0.3):
        n, m = d.index("i", 9, 12), d.index("j", 8, 9, 11)
        above = "Piecewise((s[i-1,j], i > 0), (0, True))"
        left = f"Piecewise((s[{d.pick('i', 'i', 'Max(i - 1, 0)')},j-1], j > 0), (1, True))"
        odds = f"2*{J}*({above} {d.pick('+', '-', '*')} {left}) + h/2"
        d.say(f"s[i,j] ~ {d.pick(f'Bernoulli(logit={odds})', f'Binomial(2, expit({odds} - 1))')}")
        d.observe("y[i,j]", "Normal(s[i,j], 8)")
        return
    values = d.pick("FiniteSet(-1, 1)", "Range(0, 2)", "Range(0, 3)", "FiniteSet(-0.5, 0, 1)")
    form = d.pick("({} == {})", "({} == {})", "({})*({})/2", "Abs({} - {})/2")
    bond = form.format
    if d.maybe(0.6):
        n, m = d.index("i", 9, 12), d.index("j", 8, 9, 11)
        site, over = "s[i,j]", "i,j"
        down = bond(site, f"s[(i + 1) % {n},{d.pick('j', 'j', f'(j + 1) % {m}')}]")
        weight = d.pick(1, 1, d.exposure(over))
        bonds = d.pick(
            f"Sum({down} + {weight}*{bond(site, f's[i,(j + 1) % {m}]')}, i, j)",
            f"Sum({down}, i, j) + Sum({bond(site, 's[i,j+1]')}, i, (j, 0, {m - 2}))",
        )
    else:
        d.index("i", 70, 100)
        d.index("e", 100, 150)
        site, over = "s[i]", "i"
        u, v = d.group("i", "e"), d.group("i", "e")
        bonds = f"Sum({d.pick(1, d.exposure('e'))}*{bond(f's[{u}]', f's[{v}]')}, e)"
    d.say(f"{site} in {values}")
    d.logp(f"{J}*({bonds})/5" if J != "J" else f"(0.2 + J/40)*({bonds})")
    if d.maybe():
        d.observe(f"y[{over}]", f"Normal({site} + h/2, 9)")
    if ("==" in form or values in ("FiniteSet(-1, 1)", "Range(0, 2)")) and d.maybe(0.4):
        d.steps.append(mh.SwendsenWang("s"))
    elif d.maybe(0.3):
        d.say("require s[0] <= s[1]" if over == "i" else "require s[3,3] <= s[4,3]")


def gaussians(d):
    """Effects that are jointly normal: nested, crossed or in series, under unknown scales."""
    size = round(2 / d.index("i", 4, 9, 30, 70) ** 0.5, 2)
    n = d.index("j", 3, 6, 20)
    d.index("m", 2, 5)
    tau, sd = d.scale("tau"), d.pick("1.5", None) or f"1.5*{d.scale('s')}"
    d.say(f"mu ~ Normal({d.number(-1, 1)}, 0.6)", f"b[m] ~ Normal(0, {d.pick(0.5, f'{tau}/2')})")
    location = d.pick("mu", f"mu*{d.covariate('j')}", f"b[{d.group('m', 'j')}] + mu", None, None)
    if location is None:
        d.say(f"a[0] ~ Normal(mu, {d.pick(1, tau)})")
        location = d.pick("a[j-1]", "a[j-1]/2 + mu", "Piecewise((a[j-2], j > 1), (a[0], True))")
        tau = f"{tau}*{round(2 / n**0.5, 2)}"
    d.say(f"a[j] ~ Normal({location}, {d.spread(tau)})")
    g, x = d.group(), d.covariate("i,m", 0.5)
    slopes = f"Sum(b[m]*{x}, m)"
    if d.maybe(0.3):
        d.say("c[j,m] ~ Normal(b[m], 0.5)")
        slopes = f"Sum(c[{g},m]*{x}, m)"
    mean = d.pick(f"a[{g}] + {slopes}", f"a[{g}] + b[{d.group('m')}]", f"a[{g}] - a[{d.group()}]")
    if d.maybe(0.25):
        d.say("z[m] ~ Bernoulli(0.6)")
        mean += f" + Sum(z[m]*b[m]*{x}, m)"
    d.observe("y[i]", f"Normal({size}*({mean}), {d.pick(sd, f'{sd}*{d.exposure()}')})")
    d.moves.append(mh.Gibbs(["a", "mu"]))


def many_rows(d):
    """Rows that repeat, that a guard or a zero switches off, or that only constrain."""
    d.index("i", 70, 130)
    d.index("j", 2, 3, 8)
    d.say(f"a[j] ~ {d.real()}", f"b ~ {d.real()}", f"p ~ {d.unit()}")
    g, x, rare = d.group(), d.covariate(), d.sparse("i")
    noisy = d.column("i", lambda shape: d.rng.normal(size=shape).round(2))
    level = d.column("i", lambda shape: d.rng.integers(-1, 2, shape))
    match d.pick("guard", "sparse", "weights", "ordinal", "choice"):
        case "guard":
            law = d.response(f"(a[{g}] + b*{noisy})/4")
            d.observe("y[i]", f"{law} where {rare} != 0", gaps=False)
            d.observe("y[i]", f"{law.replace(f'a[{g}]', 'p')} where {rare} == 0", gaps=False)
        case "sparse":
            w, term = d.sparse("i,j"), d.pick("cos(a[j] - b*{})", "-(a[j] - {})**2/2")
            d.logp(f"Sum({w}*({term.format(noisy)}), i, j)/4")
        case "weights":
            d.logp(f"Sum(({g} == j)*{rare}*sin(a[j] + b*{level}), i, j)/2")
        case "ordinal":
            F = d.pick("expit", "erf", "atan")
            d.logp(f"Sum(log({F}(b*{x} + a[1] + 1) - {F}(b*{x} + a[0] - 1)), i)/50")
        case "choice":
            d.say("q[j] ~ Normal(0.5, 0.15)")
            d.observe("y[i]", f"Bernoulli(Piecewise((q[{g}], {rare} > 0), (0.4 + p/4, True)))")
    if d.maybe(0.6):
        d.say(f"require {d.pick(f'a[{g}] + b*{level} < 2', f'b*{level} < p', f'{rare}*b < 1')}")


def pencils(d):
    """A covariance or precision that is a combination of two known matrices."""
    d.index("k l", 5, 6)
    d.index("i", 1, 2)
    d.say(f"s ~ {d.positive()}", f"v ~ {d.positive()}", f"p ~ {d.unit()}", f"mu ~ {d.real()}")
    A, B = d.positive_definite(), d.pick(d.positive_definite(), "KroneckerDelta(k, l)")
    ring = d.column("k,l", lambda shape: np.eye(*shape, 1) + np.eye(*shape, -1))
    matrix = d.pick(
        f"s*{A} + v*{B}",
        f"s**2*{A} + {B}",
        f"s*(2*KroneckerDelta(k, l) - p*{ring})",
        f"v + s*{B}",
        f"p*{A} + (1 - p)*{B}",
    )
    law = f"MvNormal(mu, {d.pick('cov', 'prec', 'prec')}={matrix})"
    if d.maybe():
        d.observe("y[i,k]", law)
    else:
        d.say(f"b[k] ~ {law}")
        d.observe("y[k]", d.response("b[k]/2", "2"))


KINDS = [lattice, gaussians, many_rows, pencils, gaussians]
