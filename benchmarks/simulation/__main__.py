"""Prints the simulation's table. Run: python -m benchmarks.simulation"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

from benchmarks.simulation.models import HEAVY_TALKER
from benchmarks.simulation.server import SLOWNESS, Scenario, simulate

SCENARIOS = {
    "1 stream": Scenario(1),
    "4 streams": Scenario(4),
    "16 streams": Scenario(16),
    "16 streams, a GPU for each stage": Scenario(16, one_gpu=False),
    "40 listeners, 3 times as fast": Scenario(40, listen=True, slowness=SLOWNESS / 3),
    "4 listeners, half as fast": Scenario(4, listen=True, slowness=SLOWNESS * 2),
    "30 listeners, a heavy talker": Scenario(30, listen=True, shape=HEAVY_TALKER),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="virtual ones, for each row")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = {
        f"{name:<34}{'baseline' if baseline else 'Legato':<10}": replace(
            scenario, baseline=baseline, seed=arguments.seed
        )
        for name, scenario in SCENARIOS.items()
        for baseline in (False, True)
    }
    with ProcessPoolExecutor() as pool:
        summaries = pool.map(partial(simulate, duration_s=arguments.seconds), rows.values())
        for label, summary in zip(rows, summaries, strict=True):
            print(f"{label}{summary}", flush=True)
