"""Finite chains, side by side with quantecon and deeptime. `ratio` is their time over ours.

A stationary law is timed from the bare matrix, checks included, and each side's answer is checked.
"""

import sys

from benchmarks.peers import chains
from benchmarks.processes import measure
from ppl_mh import MarkovChain

LIMIT = 60
ROWS = [  # a case, the peer's tool, and the ratio to reach
    ("dense2000", "quantecon", 5),
    ("dense2000", "deeptime", 1),
    ("sparse65536", "deeptime_eig", 2),
    ("irreversible65536", "deeptime_eig", None),
    ("dense512", "simulate", 2),
    ("dense2000", "simulate", 2),
    ("sparse65536", "simulate", 2),
]


def simulation(case):
    chain = MarkovChain(chains.CASES[case]()[0])
    return {"seconds": chains.timed(lambda: chain.sample(chains.STEPS, chains=1, start=0))[1]}


def stationary(case):
    return chains.stationary(case, lambda P: MarkovChain(P).stationary)


def run(peers=True, peer_python=sys.executable):
    rows = []
    for case, tool, target in ROWS:
        job, peer = (simulation, "quantecon") if tool == "simulate" else (stationary, tool)
        ours = job(case)
        rows.append(row := {"case": f"{job.__name__}, {case}"} | ours)
        if peers and "seconds" in ours:
            theirs = measure(chains.__name__, case, tool, python=peer_python, limit=LIMIT)
            row |= {"peer": peer, "peer seconds": theirs.get("seconds")}
            if "failed" in theirs:
                row["peer failed"] = theirs["failed"]
            else:
                row |= {"ratio": theirs["seconds"] / ours["seconds"], "target": target}
    return rows
