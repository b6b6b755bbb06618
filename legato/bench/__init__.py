"""A load generator for streaming speech, and the statistics of a run: `legato bench`."""

from legato.bench.http_target import HttpTarget
from legato.bench.load import Arrivals, Listeners, Run, Workload, run_load
from legato.bench.plot import buffer_plot
from legato.bench.reply import Reply, Status, hear
from legato.bench.sentences import SENTENCES
from legato.bench.summary import Summary, percentile, summarise
from legato.bench.sweep import Capacity, find_capacity
from legato.bench.target import GrpcTarget, Pcm, Target

__all__ = [
    "SENTENCES",
    "Arrivals",
    "Capacity",
    "GrpcTarget",
    "HttpTarget",
    "Listeners",
    "Pcm",
    "Reply",
    "Run",
    "Status",
    "Summary",
    "Target",
    "Workload",
    "buffer_plot",
    "find_capacity",
    "hear",
    "percentile",
    "run_load",
    "summarise",
]
