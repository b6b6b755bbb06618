"""The log of a Legato process, in which no caller's text can start a line or control a terminal."""

import logging
import re
import sys
import threading
import traceback
from typing import Any

logger = logging.getLogger(__name__)

_BEYOND_PRINTABLE_ASCII = re.compile(r"[^ -~]")
_FRAME = re.compile(r'[ |]+File "')  # the bars are those of an exception group


def start_logging(process: str) -> None:
    """Log to standard error, with `process` named in each line."""
    # Escaping belongs to the record rather than to our formatter, because libraries such as transformers,
    # torch and vLLM write their records through handlers of their own.
    logging.setLogRecordFactory(_EscapedRecord)
    logging.basicConfig(format=f"%(asctime)s {process} %(levelname)s %(message)s", level=logging.WARNING)
    # Python would print these itself, unescaped.
    logging.captureWarnings(True)
    sys.excepthook = lambda kind, error, trace: _log_uncaught(error)
    sys.unraisablehook = lambda failure: _log_uncaught(failure.exc_value)
    threading.excepthook = lambda failure: _log_uncaught(failure.exc_value)


class _EscapedRecord(logging.LogRecord):
    """A record whose message is one line, and whose traceback is indented below it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.exc_info:  # a formatter uses `exc_text` as it finds it
            parts = traceback.format_exception(*self.exc_info)
            self.exc_text = "\n".join(f"  {_escape(line)}" for part in parts for line in _lines(part))

    def getMessage(self) -> str:
        return _escape(super().getMessage().rstrip("\n"))


def _lines(part: str) -> list[str]:
    """Split a frame of a traceback into its lines. An exception's message stays on one."""
    return part.splitlines() if _FRAME.match(part) else [part.strip("\n")]


def _escape(text: str) -> str:
    """Write each unprintable character as Python would in a string literal."""
    return _BEYOND_PRINTABLE_ASCII.sub(lambda match: repr(match[0])[1:-1], text)


def _log_uncaught(error: BaseException | None) -> None:
    if not isinstance(error, SystemExit):  # which is how a thread may end itself
        logger.error("uncaught exception in %s", threading.current_thread().name, exc_info=error)
