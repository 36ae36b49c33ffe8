"""The loop over chains and iterations, which knows a model only by the addresses of its routines.

Each chain has a row of `tables`: the program's table, then the address of its random stream, of
its tallies, of each statistic that is tallied, and of each record's source.
"""

from typing import Any

from ppl_mh.kernels.native import atomic_load, call, copy, float64s, int64s, kernel, shift, uint64s
from ppl_mh.kernels.random import below

# The words of `schedule`. An address and a number of sites follow for each update.
# Another thread may set ABANDONED, which ends a call with its chains at different iterations.
WIDTH, EXTRAS, TALLIES, WARMUP, OBSERVE, RANDOM_SITES, UPDATES, ABANDONED, HEADER = range(9)
# The words of a record. Draw r of chain c goes to ORIGIN + c STRIDE + r BYTES, if r >= FIRST.
ORIGIN, STRIDE, BYTES, FIRST, RECORD = range(5)


def _iterate(schedule: Any, table: Any, rng: Any, iteration: int) -> float:
    updates = shift(schedule, HEADER)
    if schedule[RANDOM_SITES]:
        site = below(rng, schedule[RANDOM_SITES])
        while site >= updates[1]:
            site -= updates[1]
            updates = shift(updates, 2)
        return call(updates[0], table, iteration, site)
    for k in range(schedule[UPDATES]):
        failure = call(updates[2 * k], table, iteration, -1)
        if failure != 0.0:
            return failure
    return 0.0


def _store(records: Any, count: int, sources: Any, chain: int, draw: int) -> None:
    for k in range(count):
        record = shift(records, k * RECORD)
        if draw >= record[FIRST]:
            place = record[ORIGIN] + chain * record[STRIDE] + draw * record[BYTES]
            if record[BYTES] == 8:
                int64s(place)[0] = int64s(sources[k])[0]
            else:
                copy(place, sources[k], record[BYTES])


@kernel("int64(int64*, int64*, int64, int64, int64, int64, int64, int64*, int64)")
def drive(
    schedule: Any,
    tables: Any,
    first_chain: int,
    end_chain: int,
    start: int,
    stop: int,
    thin: int,
    records: Any,
    count: int,
) -> int:
    """Run iterations start, ..., stop - 1 of some chains. Returns 0 or a routine's failure.

    Draw r is the state after warmup + (r + 1) thin iterations, so those of warm-up have r < 0.
    """
    tallied, elapsed = schedule[TALLIES], start - schedule[WARMUP]
    for chain in range(first_chain, end_chain):
        table = shift(tables, chain * schedule[WIDTH])
        extras = shift(table, schedule[EXTRAS])
        rng, tallies = uint64s(extras[0]), float64s(extras[1])
        draw, wait = elapsed // thin, thin - elapsed % thin
        for iteration in range(start, stop):
            if atomic_load(shift(schedule, ABANDONED)):
                return 0
            failure = _iterate(schedule, table, rng, iteration)
            if failure != 0.0:
                return int(failure)
            for k in range(tallied):
                statistic = float64s(extras[2 + k])
                tallies[k] += statistic[0]
                statistic[0] = 0.0  # under a random order, its update may not run next time
            wait -= 1
            if wait == 0:
                if schedule[OBSERVE]:
                    call(schedule[OBSERVE], table, iteration, 0)
                _store(records, count, shift(extras, 2 + tallied), chain, draw)
                for k in range(tallied):
                    tallies[k] = 0.0
                draw, wait = draw + 1, thin
    return 0
