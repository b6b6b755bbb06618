"""Prints the simulation's tables. Run: python -m benchmarks.simulation [TABLE ...]"""

import argparse
from concurrent.futures import ProcessPoolExecutor

from benchmarks.simulation.loads import callers, conversations, listeners
from benchmarks.simulation.machine import noisy
from benchmarks.simulation.models import SHAPES
from benchmarks.simulation.server import Deployment

CAPACITY = {"cosyvoice3": 300, "voxcpm2": 500}
"""About the most listeners that the simulated card serves, in seconds of audio a second."""


def requests_row(name, load, count, seconds, baseline, seed):
    summary = load(Deployment(SHAPES[name], baseline=baseline, seed=seed), count, seconds)
    label = f"{name}, {count} {load.__name__}{', baseline' if baseline else ''}"
    return f"{label:<38}{summary}; {summary.audio_per_s:.0f} s of audio a second"


def slow_card_row(slowness, count, baseline, seed):
    summary = listeners(Deployment(machine=noisy(slowness), baseline=baseline, seed=seed), count, 30)
    label = f"1/{slowness} as fast, {count} listeners{', baseline' if baseline else ''}"
    return f"{label:<38}{summary}; {summary.audio_per_s:.0f} s of audio a second"


def conversations_row(name, seconds, seed):
    summary = conversations(Deployment(SHAPES[name], seed=seed), 2 * CAPACITY[name], seconds)
    return (
        f"{f'{name}, twice its capacity':<38}{summary}; {summary.audio_per_s:.0f} s of audio a second; "
        f"{summary.later_turns_refused} later turns refused"
    )


TABLES = {
    "measured": [
        *((requests_row, "voxcpm2", callers, count, 4, False) for count in (1, 8)),
        *((requests_row, "voxcpm2", listeners, count, 10, False) for count in (200, 300, 400)),
        *((requests_row, "cosyvoice3", callers, count, 4, False) for count in (1, 16)),
        *((requests_row, "cosyvoice3", listeners, count, 10, False) for count in (80, 160, 240)),
    ],
    "overload": [
        (requests_row, name, listeners, 2 * count, 12, baseline)
        for name, count in CAPACITY.items()
        for baseline in (False, True)
    ],
    "slow": [(slow_card_row, *card, baseline) for card in ((5, 100), (10, 50)) for baseline in (False, True)],
    "conversations": [(conversations_row, name, 60) for name in SHAPES],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="|".join(TABLES), default=list(TABLES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.workers) as pool:
        for row in [pool.submit(*row, arguments.seed) for table in arguments.tables for row in TABLES[table]]:
            print(row.result(), flush=True)
