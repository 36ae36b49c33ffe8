"""Smallest bulk ESS per second of sampling, warm-up included, beside the fastest peer."""

import sys

from benchmarks.processes import measure

FASTEST = {
    "pumps": "pymc_nutpie",
    "eight_schools": "jags_cli",
    "kidiq": "pymc_nutpie",
    "radon": "pymc_nutpie",
    "wells": "numpyro_nuts",
    "gauss_mix": "numpyro_nuts",
    "garch11": "numpyro_nuts",
    "rats": "pymc_nutpie",
    "seeds": "numpyro_nuts",
    "occupancy": "jags_cli",
    "n_mixture": "jags_cli",
}
MAX_Z = 4.5  # speed counts only if the means agree with the reference


def run(problems, only=(), peers=True, peer_python=sys.executable, seeds=5):
    """`only` may also name problems that have no peer."""
    rows = []
    for name in only or FASTEST:
        print(f"sampling {name}", file=sys.stderr)
        arguments = (problems, name, "--seeds", seeds)
        ours, theirs = measure("benchmarks.product", *arguments), {}
        if peers and name in FASTEST:
            theirs = measure(f"benchmarks.peers.{FASTEST[name]}", *arguments, python=peer_python)
        rows.append(compare(name, ours, theirs))
    return rows


def compare(name, ours, theirs):
    faults = {who: _fault(result) for who, result in [("ours", ours), ("peer", theirs)]}
    comparable = theirs and not any(faults.values())
    return {
        "problem": name,
        "ESS/s": ours.get("ess_per_s"),
        "peer": theirs.get("tool"),
        "peer ESS/s": theirs.get("ess_per_s"),
        "ratio": ours["ess_per_s"] / theirs["ess_per_s"] if comparable else None,
        "call s": ours.get("call_s"),
        "peer call s": theirs.get("call_s"),
        "peak MB": _memory(ours),
        "peer peak MB": _memory(theirs),
        "R-hat": f"{ours['max_rhat']:.3f}" if "max_rhat" in ours else None,
        "failed": "; ".join(f"{who}: {fault}" for who, fault in faults.items() if fault) or None,
    }


def _fault(result):
    if not result.get("max_z", 0) <= MAX_Z:
        return f"a mean is {result['max_z']:.1f} standard errors off"
    return result.get("failed")


def _memory(result):
    """JAGS samples in a child process; the parent's memory is only that of the harness."""
    return result.get("child_rss_mb" if result.get("tool") == "jags" else "rss_mb")
