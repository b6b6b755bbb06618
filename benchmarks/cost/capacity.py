"""Works out, from what each stage costs, how many listeners one card serves."""

import numpy as np

from benchmarks.cost.counting import Stage

USE = 0.85
"""Of the card's time, by both stages together."""


def streams_by_compute(stages: tuple[Stage, Stage], launch_s: float, talker_rows: int | None = None) -> int:
    """A step has as many rows as there are listeners, up to the stage's own limit."""
    talker, code2wav = stages

    def load(streams: int) -> float:
        talking = seconds_per_second(talker, min(streams, talker_rows or streams), launch_s)
        return streams * (talking + seconds_per_second(code2wav, streams, launch_s))

    streams = 0
    while load(streams + 1) <= USE:
        streams += 1
    return streams


def seconds_per_second(stage: Stage, streams: int, launch_s: float) -> float:
    """Device time for a second of one listener's audio. A step's time is taken as linear between samples."""
    sizes = sorted(stage.per_audio_second)
    rows = min(streams, sizes[-1])
    steps = [size * stage.per_audio_second[size].seconds(launch_s) for size in sizes]
    return float(np.interp(rows, sizes, steps)) / rows
