"""From what each stage costs, the streams that one card serves."""

import numpy as np

from benchmarks.cost.counting import Stage

USE = 0.85
"""Of the card's time, by both stages together."""


def streams_by_compute(stages: tuple[Stage, ...], launch_s: float) -> int:
    """A step has as many rows as there are streams, up to the stage's own limit."""
    streams = 0
    while (streams + 1) * sum(seconds_per_second(stage, streams + 1, launch_s) for stage in stages) <= USE:
        streams += 1
    return streams


def seconds_per_second(stage: Stage, streams: int, launch_s: float) -> float:
    """Device time for a second of one stream's audio. A step's time is taken as linear between samples."""
    sizes = sorted(stage.per_audio_second)
    rows = min(streams, sizes[-1])
    steps = [size * stage.per_audio_second[size].seconds(launch_s) for size in sizes]
    return float(np.interp(rows, sizes, steps)) / rows
