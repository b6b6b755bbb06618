"""The gateway's Prometheus series. Labels come from fixed lists, or from names in the deploy file."""

from collections.abc import Iterable, Sequence

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.registry import Collector

from legato.streaming.ledger import STAGES, Kind, Ledger

_OUTCOMES = ("complete", "capped", "cancelled", "refused", "invalid", "error")
_FIRST_AUDIO_BUCKETS = (0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2.5, 5, 10)

FIRST_AUDIO = Histogram(
    "legato_first_audio_seconds",
    "From a turn's first text to its first audio; whole files are left out",
    buckets=_FIRST_AUDIO_BUCKETS,
)
UNDERRUN = Histogram(
    "legato_underrun_seconds",
    "Each turn's worst negative slack, however it ended",
    buckets=(0, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10),
)
SLACK = Histogram(
    "legato_slack_seconds",
    "Audio that a listener had left when more came",
    buckets=(-1, -0.1, 0, 0.1, 0.25, 0.5, 1, 2, 5, 10),
)
REAL_TIME_FACTOR = Histogram(
    "legato_real_time_factor",
    "Time that a complete turn took for each second of its audio, less waits for its client",
    buckets=(0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 3),
)
QUEUE = Histogram(
    "legato_queue_seconds",
    "From a session's first segment to its admission; for whole files, each wait for a place",
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 1, 5, 30, 120),
)
TURN_WAIT = Histogram(
    "legato_turn_wait_seconds",
    "From a later turn's first segment to its admission",
    buckets=(0.001, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120),
)
CHUNK = Histogram(
    "legato_chunk_seconds",
    "New frames in a chunk, as seconds of audio",
    buckets=(0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 4, 8),
)
AUDIO = Counter("legato_audio_seconds", "Audio made")
REQUESTS = Counter("legato_requests", "Requests by how they ended", ["outcome"])
TURNS = Counter("legato_turns", "Turns by how they ended", ["outcome"])
PLAYBACKS = Counter(
    "legato_playbacks", "Turns that began to play; one that failed is not continuous", ["continuous"]
)
GAPS = Counter("legato_gaps", "Gaps over 100 ms, by the stage that the turn waited for most", ["stage"])
REFUSALS = Counter("legato_refusals", "Requests refused for load", ["reason"])
UNAUTHORIZED = Counter("legato_unauthorized", "Callers refused for a missing, wrong or revoked key or token")
FAILOVERS = Counter(
    "legato_failovers", "Turns that left a replica for another, or for its restart", ["stage"]
)
KEY_REQUESTS = Counter("legato_key_requests", "Requests by key and by how they ended", ["key", "outcome"])
KEY_CHARACTERS = Counter("legato_key_characters", "Characters of text sent, by key", ["key"])
KEY_AUDIO = Counter("legato_key_audio_seconds", "Audio handed to clients, by key", ["key"])
OPEN_STREAMS = Gauge("legato_open_streams", "Requests in progress, whole files included")
QUEUED_FILES = Gauge("legato_queued_files", "Whole-file requests that wait for a place")
RUNNING_TURNS = Gauge("legato_running_turns", "Turns that hold both stages, whole files included")
WAITING_TURNS = Gauge("legato_waiting_turns", "Later turns that wait until they can be fed")
REPLICAS = Gauge("legato_ready_replicas", "Replicas that this gateway can use", ["stage"])

# The series above are totals, and keep their labels so that users' queries keep working. These are by model.
MODEL_REQUESTS = Counter("legato_model_requests", "Requests by model and by ending", ["model", "outcome"])
MODEL_PLAYBACKS = Counter("legato_model_playbacks", "Turns that began to play", ["model", "continuous"])
MODEL_FIRST_AUDIO = Histogram(
    "legato_model_first_audio_seconds", "Time to first audio", ["model"], buckets=_FIRST_AUDIO_BUCKETS
)
MODEL_REPLICAS = Gauge(
    "legato_model_ready_replicas", "Replicas that this gateway can use", ["model", "stage"]
)
MODEL_LOAD = Gauge("legato_model_load", "Mean load that the ready replicas report", ["model", "stage"])
PENDING_VOICES = Gauge("legato_pending_voices", "Voices of the deploy file that have not loaded", ["model"])
OVERFLOWS = Counter("legato_overflows", "Requests that a full model passed to the overflow model", ["model"])

# A series that appears with its first event has no rate until its second.
for _counter, _values in (
    (REQUESTS, _OUTCOMES),
    (TURNS, ("complete", "capped", "interrupted", "cancelled", "refused", "error")),
    (PLAYBACKS, ("true", "false")),
    (GAPS, STAGES),
    (FAILOVERS, STAGES),
    (REFUSALS, (*STAGES, "memory", "host", "open_streams", "key_streams", "file_queue")),
):
    for _value in _values:
        _counter.labels(_value)


class _WithoutKeys(Collector):
    def collect(self) -> Iterable[Metric]:
        return (
            one for one in REGISTRY.collect() if not any("key" in sample.labels for sample in one.samples)
        )


def render(*, per_key: bool) -> bytes:
    """Series with a `key` label name the keys and tell what each one does, so only an admin gets them."""
    return generate_latest(REGISTRY if per_key else _WithoutKeys())


def watch(ledgers: Sequence[Ledger]) -> None:
    """Have the gauges of turns and replicas give the totals over these ledgers, one for each model."""
    QUEUED_FILES.set_function(lambda: sum(one.waiting(Kind.OFFLINE) for one in ledgers))
    WAITING_TURNS.set_function(lambda: sum(one.waiting(Kind.LATER) for one in ledgers))
    RUNNING_TURNS.set_function(lambda: sum(one.running for one in ledgers))
    REPLICAS.labels("talker").set_function(lambda: sum(len(one.replicas("talker")) for one in ledgers))
    REPLICAS.labels("code2wav").set_function(lambda: sum(len(one.replicas("code2wav")) for one in ledgers))


def add_model(name: str) -> None:
    MODEL_FIRST_AUDIO.labels(name)
    OVERFLOWS.labels(name)
    for continuous in ("true", "false"):
        MODEL_PLAYBACKS.labels(name, continuous)
    for outcome in _OUTCOMES:
        MODEL_REQUESTS.labels(name, outcome)


def add_key(name: str) -> None:
    KEY_CHARACTERS.labels(name)
    KEY_AUDIO.labels(name)
    for outcome in _OUTCOMES:
        KEY_REQUESTS.labels(name, outcome)
