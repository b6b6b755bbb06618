"""What is kept of each turn: its metrics, its span, and its line in the turn log."""

import json
import logging
import logging.handlers
import time
from datetime import UTC, datetime

from legato.errors import ConfigurationError
from legato.transport.tracing import Attribute, Span
from legato_gateway import metrics
from legato_gateway.request import RefusedError, SpeechOptions
from legato_gateway.session.playback import Playback
from legato_gateway.session.state import UtteranceState

_turn_log = logging.getLogger("legato_gateway_turns")
_turn_log.propagate = False

_LONGEST_NAME = 256
_WAITS = ("text_s", "queue_s", "talker_s", "code2wav_s", "hold_s")
"""What a turn waits for before its first audio, in order. Together they make up `first_audio_s`."""


def open_turn_log(path: str) -> None:
    """`-` is standard error. A file that is rotated away is opened again."""
    try:
        handler = logging.StreamHandler() if path == "-" else logging.handlers.WatchedFileHandler(path)
    except OSError as error:
        raise ConfigurationError(f"--turn-log cannot be written: {error}") from error
    _turn_log.addHandler(handler)
    _turn_log.setLevel(logging.INFO)


class TurnRecord:
    """Times one turn's waits, and writes its figures when it ends."""

    def __init__(self, state: UtteranceState, playback: Playback) -> None:
        self._state, self._playback = state, playback
        self.span = Span("turn", state.options.caller.traceparent)
        self._ended_at: dict[str, float] = {}
        self._worked_s = 0.0
        self._working_since: float | None = time.monotonic()
        state.turns += 1
        self._number = state.turns
        self.waited("text_s")

    def waited(self, wait: str) -> None:
        """That wait is over. Only the first time counts."""
        if wait not in self._ended_at:
            self._ended_at[wait] = time.monotonic()

    def note(self, now: float, *, working: bool) -> None:
        """`working` is false while the turn waits for its client."""
        if self._working_since is not None:
            self._worked_s += now - self._working_since
        self._working_since = now if working else None
        if self._playback.first_audio_s is not None and "hold_s" not in self._ended_at:
            self._ended_at["hold_s"] = self._playback.asked_at + self._playback.first_audio_s
            self.span.mark("first audio")

    def close(self, outcome: str, error: Exception | None) -> None:
        state, playback = self._state, self._playback
        if outcome == "complete" and playback.made_s:
            metrics.REAL_TIME_FACTOR.observe(self._worked_s / playback.made_s)
        if outcome == "complete" and playback.capped:
            outcome = "capped"
        metrics.TURNS.labels(outcome).inc()
        fields: dict[str, Attribute] = {
            **_describe(state.request_id, self._number, state.options, outcome, error),
            "audio_s": round(playback.made_s, 3),
            "underrun_s": round(playback.underrun_s, 3),
            "dropped_chars": state.inbox.take_dropped_chars(),
            **playback.late,
        }
        if playback.first_audio_s is not None:
            fields["first_audio_s"] = round(playback.first_audio_s, 4)
        # A turn that never sounded shows how long it had been in the wait that it ended in.
        began_at, now = playback.asked_at, time.monotonic()
        for wait in _WAITS:
            ended_at = max(began_at, self._ended_at.get(wait, now))
            fields[wait], began_at = round(ended_at - began_at, 4), ended_at
        self.span.end(None if error is None else type(error).__name__, **fields)
        _write(fields)


def log_without_turn(request_id: str, options: SpeechOptions, outcome: str, error: Exception | None) -> None:
    """Write the row of a request that had no turn, or that failed between turns. Its `turn` is 0."""
    _write(_describe(request_id, 0, options, outcome, error))


def _describe(
    request_id: str, turn: int, options: SpeechOptions, outcome: str, error: Exception | None
) -> dict[str, Attribute]:
    caller = options.caller
    fields: dict[str, Attribute] = {"request_id": request_id, "turn": turn, "key": caller.identity.name}
    fields |= {
        "model": options.model[:_LONGEST_NAME],
        "voice": options.voice[:_LONGEST_NAME],
        "outcome": outcome,
    }
    if caller.context:
        fields["context"] = caller.context
    if error:
        # An error's message may quote the client's text, which this log never holds.
        fields["reason"] = error.reason if isinstance(error, RefusedError) else type(error).__name__
    return fields


def _write(fields: dict[str, Attribute]) -> None:
    if _turn_log.handlers:
        _turn_log.info(json.dumps({"time": datetime.now(UTC).isoformat(timespec="milliseconds"), **fields}))
