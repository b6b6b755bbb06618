"""Whatever a caller sends, it cannot start a line of a log, or put a control character in one."""

import re
import subprocess
import sys

import httpx
import pytest

from tests.support.api import SPEECH

FORGED = "2000-01-01 10:00:00,000 gateway INFO forged"
TEXT = f"Weiß\n{FORGED}\r{FORGED}\u2028{FORGED}\x85\x1b[2J\x9b2J\u202e\x00"
_PRELUDE = f"""
import asyncio, logging, threading, warnings
from legato.process.logs import start_logging
start_logging("talker")
text = {TEXT!r}
def fail(*_): raise ValueError(text)
"""
_WAYS_INTO_A_LOG = {
    "message": "logging.getLogger('legato').warning('voice %s', text)",
    "library with its own handler": "import huggingface_hub as hub; hub.logging.get_logger().warning(text)",
    "warning": "warnings.warn(text)",
    "traceback": "try: fail()\nexcept ValueError: logging.exception('failed')",
    "cause": "try: fail()\nexcept ValueError as error: raise KeyError from error",
    "group": "try: fail()\nexcept ValueError as error: raise ExceptionGroup(text, [error]) from None",
    "thread": "threading.Thread(target=fail).start()",
    "finaliser": "type('Leaky', (), {'__del__': fail})()",
    "event loop": "async def main(): asyncio.get_running_loop().call_soon(fail)\nasyncio.run(main())",
}


def log_of(code):
    return subprocess.run([sys.executable, "-c", _PRELUDE + code], capture_output=True).stderr.decode()


def assert_stays_text(log):
    assert rf"Weiß\n{FORGED}" in log or rf"Weiß\n    | {FORGED}" in log
    assert r"\x1b[2J" in log
    assert all(line.isprintable() for line in log.split("\n"))
    assert not re.search(rf"^\W*{FORGED}", log, re.MULTILINE)


@pytest.mark.parametrize("code", _WAYS_INTO_A_LOG.values(), ids=_WAYS_INTO_A_LOG)
def test_text_stays_text(code):
    assert_stays_text(log_of(code))


def test_a_traceback_keeps_its_frames_on_lines_of_their_own():
    first, heading, *frames, last = log_of("fail()").splitlines()
    assert first.endswith(" talker ERROR uncaught exception in MainThread")
    assert heading == "  Traceback (most recent call last):"
    assert [frame.split()[-1] for frame in frames if frame.startswith("    File")] == ["<module>", "fail"]
    assert last.startswith("  ValueError: Weiß")


def test_a_voice_cannot_forge_a_line_of_a_servers_log(piper_server):
    start = len(piper_server.log)
    voice = f"Weiß\n{FORGED}\x1b[2J"
    assert httpx.post(piper_server.http_url + SPEECH, json={"input": "Hi.", "voice": voice}).is_client_error
    piper_server.await_log(FORGED)
    assert_stays_text(piper_server.log[start:])
