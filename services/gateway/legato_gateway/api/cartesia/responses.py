"""The messages that answer one context. Pipecat takes any type but these five for an error."""

import base64
import time
from http import HTTPStatus
from typing import Any

from legato.errors import LegatoError
from legato_gateway.api.delivery import describe_dropped
from legato_gateway.api.server.errors import describe_error
from legato_gateway.request import Words


class Responses:
    def __init__(self, context_id: str | None) -> None:
        self.request_id = ""
        self._context_id = context_id
        self._flush_id = 1
        self._stepped_at = time.monotonic()

    def chunk(self, audio: bytes) -> dict[str, Any]:
        began, self._stepped_at = self._stepped_at, time.monotonic()
        step_ms = round(1000 * (self._stepped_at - began), 1)
        data = base64.b64encode(audio).decode()
        return self._message("chunk", data=data, step_time=step_ms, flush_id=self._flush_id)

    def timestamps(self, event: Words) -> dict[str, Any]:
        times = {
            "words": [word.text for word in event.words],
            "start": [round(word.start_s, 3) for word in event.words],
            "end": [round(word.end_s, 3) for word in event.words],
        }
        return self._message("timestamps", word_timestamps=times, flush_id=self._flush_id)

    def flush_done(self, dropped_chars: int = 0) -> dict[str, Any]:
        self._flush_id += 1
        dropped = describe_dropped(dropped_chars)
        return self._message("flush_done", flush_done=True, flush_id=self._flush_id - 1, **dropped)

    def done(self, dropped_chars: int) -> dict[str, Any]:
        return self._message("done", done=True, status_code=HTTPStatus.OK, **describe_dropped(dropped_chars))

    def error(self, error: LegatoError) -> dict[str, Any]:
        """`done` stays false, or LiveKit would take it for a normal end."""
        message = describe_error(error)["message"]
        return self._message(
            "error",
            status_code=error.http_status,
            title=HTTPStatus(error.http_status).phrase,
            message=message,
            error=message,  # its name in older versions
            request_id=self.request_id,
            retryable=error.retryable,
        )

    def _message(self, kind: str, **fields: Any) -> dict[str, Any]:
        common = {"context_id": self._context_id, "done": False, "status_code": HTTPStatus.PARTIAL_CONTENT}
        return {"type": kind, **common, **fields}
