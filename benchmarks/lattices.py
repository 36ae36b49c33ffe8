"""Site updates per second on one core, beside the fastest peer.

We trace the mean `bond` at every sweep; the peers keep only their last state. Both start ordered,
and speed counts only if the bonds agree.
"""

import statistics
import sys
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.peers import lattice
from benchmarks.processes import emit, measure, peak_rss_mb

LARGE_SIDE, LARGE_CHAINS, LARGE_MB, LARGE_SHARE = 4096, 4, 1000, 0.5
MAX_Z = 4.5  # standard deviations of one state's bond
RUNS = 3  # timed, after an untimed one
LIMIT = 90  # seconds


def _model(text, data, indices):
    import ppl_mh as mh

    return mh.Model(text, data, energy="-beta*edges*bond", indices=indices)


def _torus(values, bond, side, beta):
    pairs = (bond.format("s[i,j]", s) for s in ("s[(i+1) % L, j]", "s[i, (j+1) % L]"))
    text = f"s[i,j] in {values}; bond = Sum({' + '.join(pairs)}, i, j)/edges"
    return _model(text, {"L": side, "beta": beta, "edges": 2 * side**2}, {"i": "L", "j": "L"})


def ising(side=lattice.SIDE):
    return _torus("FiniteSet(-1, 1)", "{}*{}", side, lattice.BETA)


def potts():
    return _torus(f"Range({lattice.COLOURS})", "({} == {})", lattice.SIDE, lattice.POTTS_BETA)


def graph():
    text = "s[i] in FiniteSet(-1, 1); bond = Sum(w[e]*s[a[e]]*s[b[e]], e)/edges"
    data = dict(zip("abw", lattice.graph(), strict=True))
    return _model(text, data | {"beta": lattice.BETA, "edges": lattice.EDGES}, {"i": lattice.NODES})


def large():
    return ising(LARGE_SIDE)


class Case(NamedTuple):
    build: Callable
    sweeps: int
    chains: int = 1
    peers: tuple[str, ...] = ()
    target: int = 0  # times the fastest of the peers


CASES = {
    "ising": Case(ising, 20_000, 1, ("thrml --float32", "dwave_metropolis"), 10),
    "potts": Case(potts, 5000, 1, ("thrml_potts --float32 --sweeps 200",), 20),
    "graph": Case(
        graph, 1000, 1, tuple(f"dwave_{r} --graph --sweeps 300" for r in ("metropolis", "gibbs")), 2
    ),
    "large": Case(large, 80, LARGE_CHAINS),
}


def once(name):
    case, rates = CASES[name], []
    model = case.build()
    options = {"warmup": 0, "keep": {"s": "last"}, "threads": 1, "check": False}
    options["init"] = {"s": 1} if case.peers else None
    for seed in range(1 + RUNS):
        idata = model.sample(case.sweeps, chains=case.chains, seed=seed, progress=False, **options)
        seconds = float(idata["posterior"].attrs["sampling_time"])
        rates.append(idata["last"]["s"].size * case.sweeps / seconds)
        bonds = idata["posterior"]["bond"].values[:, case.sweeps // 10 :]
        del idata
    rate = statistics.median(rates[1:])
    return {"updates_per_s": rate, "bond": bonds.mean(), "sd": bonds.std(), "MB": peak_rss_mb()}


def compare(ours, peers, target):
    """The columns that set our result beside the fastest of the peers'."""
    if failed := next((r["failed"] for r in peers if "failed" in r), None):
        return {"failed": f"peer: {failed}"}
    peer = max(peers, key=lambda r: r["updates_per_s"])
    row = {"peer": peer["case"], "peer M updates/s": peer["updates_per_s"] / 1e6}
    if not abs(peer["mean_bond"] - ours["bond"]) <= MAX_Z * ours["sd"]:
        return row | {"failed": f"the bond is {ours['bond']}, and the peer's {peer['mean_bond']}"}
    times = ours["updates_per_s"] / peer["updates_per_s"]
    return row | {"times": times, "target": f"≥ {target} times", "met": times >= target}


def compare_sizes(large, small):
    share = large["updates_per_s"] / small["updates_per_s"]
    target = f"≥ {LARGE_SHARE} times ising, under {LARGE_MB:,} MB"
    return {
        "times": share,
        "target": target,
        "met": share >= LARGE_SHARE and large["MB"] < LARGE_MB,
    }


def run(only=(), peers=True, peer_python=sys.executable):
    rows, results = [], {}
    for name, case in CASES.items():
        if only and name not in only and not (name == "ising" and "large" in only):
            continue
        print(f"lattices {name}", file=sys.stderr)
        ours = measure(__name__, name, limit=LIMIT)
        rows.append(row := {"case": name})
        if "failed" in ours:
            row |= ours
            continue
        results[name] = ours
        row |= {"M updates/s": ours["updates_per_s"] / 1e6, "peak MB": ours["MB"]}
        if peers and case.peers:
            options = {"python": peer_python, "limit": LIMIT}
            theirs = [measure(lattice.__name__, *p.split(), **options) for p in case.peers]
            row |= compare(ours, theirs, case.target)
        elif name == "large" and "ising" in results:
            row |= compare_sizes(ours, results["ising"])
    return rows


if __name__ == "__main__":
    emit(once(sys.argv[1]))
