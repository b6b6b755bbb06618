"""A load generator for streaming speech, and the statistics of a run: `legato bench`."""

from legato.bench.http_target import HttpTarget
from legato.bench.load import Run, run_load
from legato.bench.plot import buffer_plot
from legato.bench.reply import Reply, Status, hear
from legato.bench.sentences import SENTENCES
from legato.bench.summary import Summary, percentile, summarise
from legato.bench.sweep import Capacity, find_capacity
from legato.bench.target import GrpcTarget, Pcm, Target
from legato.bench.workload import Arrivals, Conversations, Listeners, Workload

__all__ = [
    "SENTENCES",
    "Arrivals",
    "Capacity",
    "Conversations",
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
