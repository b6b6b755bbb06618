"""Counts each request by how it ended, and logs it."""

import logging
import math
import time

from legato.errors import (
    AuthenticationError,
    InvalidRequestError,
    LegatoError,
    NotFoundError,
    OverloadedError,
)
from legato_gateway import metrics
from legato_gateway.request import Caller, DanglingAliasError, Finished, RefusedError

logger = logging.getLogger(__name__)

_REFUSAL_EVERY_S = 1.0


class _RefusalLog:
    """Logs one refusal a second, because a crowd that asks again at once makes thousands."""

    def __init__(self) -> None:
        self._logged_at = -math.inf
        self._skipped = 0

    def add(self, level: int, request_id: str, outcome: str, error: LegatoError) -> None:
        if (now := time.monotonic()) < self._logged_at + _REFUSAL_EVERY_S:
            self._skipped += 1
            return
        others = f"; {self._skipped} more were refused since the last such line" if self._skipped else ""
        logger.log(level, "request %s %s (%s)%s", request_id, outcome, error, others)
        self._logged_at, self._skipped = now, 0


_refusals = _RefusalLog()


def record_request(caller: Caller, request_id: str, ending: Finished | LegatoError, summary: str) -> str:
    """Return the outcome. `summary` tells of the audio, and is empty for a request that never started."""
    if isinstance(ending, Finished):
        outcome = ending.outcome.value
    elif isinstance(ending, OverloadedError):
        outcome = "refused"
        metrics.REFUSALS.labels(ending.reason if isinstance(ending, RefusedError) else "memory").inc()
    else:
        by_caller = isinstance(ending, AuthenticationError | InvalidRequestError | NotFoundError)
        outcome = "invalid" if by_caller and not isinstance(ending, DanglingAliasError) else "error"
    metrics.REQUESTS.labels(outcome).inc()
    metrics.KEY_REQUESTS.labels(caller.identity.name, outcome).inc()
    level = logging.WARNING if outcome == "error" else logging.INFO
    if isinstance(ending, Finished):
        logger.log(level, "request %s %s: %s", request_id, outcome, summary)
    elif outcome == "refused" or not summary:
        _refusals.add(level, request_id, outcome, ending)
    else:
        logger.log(level, "request %s %s: %s (%s)", request_id, outcome, summary, ending)
    return outcome
