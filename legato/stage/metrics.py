"""A stage replica's Prometheus series."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_SLACK = (-1, -0.1, 0, 0.1, 0.25, 0.5, 1, 2, 5, 10)
_ROWS = (1, 2, 4, 8, 16, 32, 64, 128)

_READY = Gauge("legato_stage_ready", "1 while the replica takes turns", ["stage"])
_STREAMS = Gauge("legato_stage_streams", "Open turns", ["stage"])
_LOAD = Gauge("legato_stage_load", "Share of the device that listeners need, for both stages", ["stage"])
_COST = Gauge("legato_stage_real_time_factor", "Seconds of work for a second of audio, as learnt", ["stage"])
_MEMORY = Gauge("legato_stage_state_bytes", "Memory that holds turns' state", ["stage"])
_MEMORY_LIMIT = Gauge("legato_stage_state_limit_bytes", "Ceiling on that memory; 0 if none", ["stage"])
_AUDIO = Counter("legato_stage_audio_seconds", "Audio made, or the frames for it", ["stage"])
_STEP = Histogram("legato_stage_step_seconds", "Time of one step", ["stage"], buckets=_SECONDS)
_BATCH = Histogram("legato_stage_batch_rows", "Turns in one step", ["stage"], buckets=_ROWS)
_QUEUE = Histogram("legato_stage_queue_seconds", "Wait of ready work for a step", ["stage"], buckets=_SECONDS)
_STEP_SLACK = Histogram(
    "legato_stage_slack_seconds", "Least slack among a step's listeners", ["stage"], buckets=_SLACK
)


class StageMetrics:
    """Those series, with the label of one stage."""

    def __init__(self, stage: str) -> None:
        self.ready = _READY.labels(stage)
        self.streams = _STREAMS.labels(stage)
        self.load = _LOAD.labels(stage)
        self.cost = _COST.labels(stage)
        self.memory = _MEMORY.labels(stage)
        self.memory_limit = _MEMORY_LIMIT.labels(stage)
        self.audio = _AUDIO.labels(stage)
        self.step = _STEP.labels(stage)
        self.batch = _BATCH.labels(stage)
        self.queue = _QUEUE.labels(stage)
        self.slack = _STEP_SLACK.labels(stage)
