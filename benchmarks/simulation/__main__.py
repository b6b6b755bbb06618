"""Prints the simulation's tables. Run: python -m benchmarks.simulation [requests|conversations]"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from benchmarks.simulation.loads import conversations, listeners, saturated_audio_per_s, streams
from benchmarks.simulation.models import HEAVY_TALKER, SHAPES
from benchmarks.simulation.server import SLOWNESS, Deployment

REQUESTS = {
    "1 stream": (streams, 1, Deployment()),
    "4 streams": (streams, 4, Deployment()),
    "16 streams": (streams, 16, Deployment()),
    "16 streams, a GPU for each stage": (streams, 16, Deployment(one_gpu=False)),
    "40 listeners, 3 times as fast": (listeners, 40, Deployment(slowness=SLOWNESS / 3)),
    "4 listeners, half as fast": (listeners, 4, Deployment(slowness=SLOWNESS * 2)),
    "30 listeners, a heavy talker": (listeners, 30, Deployment(HEAVY_TALKER)),
}


def requests_row(name, baseline, arguments):
    load, count, deployment = REQUESTS[name]
    summary = load(replace(deployment, baseline=baseline, seed=arguments.seed), count, arguments.seconds)
    return f"{name:<34}{'baseline' if baseline else 'Legato':<10}{summary}"


def conversations_row(name, times, burst_s, arguments):
    deployment = Deployment(SHAPES[name], seed=arguments.seed)
    saturated = saturated_audio_per_s(deployment)
    summary = conversations(deployment, times * saturated, arguments.seconds, burst_s)
    return (
        f"{name:<16}{times:>3} times capacity{', in bursts' if burst_s else '':<12}{summary}; "
        f"{summary.later_turns_refused} later turns refused; "
        f"{summary.audio_per_s / saturated:.2f} of the saturated throughput"
    )


TABLES = {
    "requests": [(requests_row, name, baseline) for name in REQUESTS for baseline in (False, True)],
    "conversations": [
        (conversations_row, name, *load) for name in SHAPES for load in ((2, 0), (10, 0), (2, 20))
    ],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="|".join(TABLES), default=list(TABLES))
    parser.add_argument("--seconds", type=float, default=600, help="virtual ones, for each row")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.workers) as pool:
        for row in [pool.submit(*row, arguments) for table in arguments.tables for row in TABLES[table]]:
            print(row.result(), flush=True)
