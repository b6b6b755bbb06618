"""The examples of docs/clients.md and examples/, against a real voice. scripts/test-clients runs this."""

import os
import re
import subprocess

import pytest

from tests.support.api import read_wav
from tests.support.deployments import serve_pipeline
from tests.support.doc_examples import examples
from tests.support.listeners import SEEDED, wyoming_address
from tests.support.programs import CLIENTS_PYTHON, ROOT, require
from tests.support.sound import decode

pytestmark = pytest.mark.clients

PACKAGES = ("pipecat", "livekit", "cartesia", "wyoming")
KEY = "the-key"
TEXT = "Your table is ready. Please follow me."


@pytest.fixture(scope="module")
def server():
    with serve_pipeline("piper", "--wyoming-port", 0, "--api-key", KEY, **SEEDED) as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def whisper():
    from legato.verify.whisper import Transcriber

    return Transcriber()


def run(folder, *command, **variables):
    environment = {name: os.environ[name] for name in ("PATH", "HOME")} | {"DO_NOT_TRACK": "1"} | variables
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=240)


def documented_examples():
    """With each framework's example again for its OpenAI plugin, as the page's prose has it."""
    codes = [example.values[0].code for example in examples("docs/clients.md")]
    found = {name: next(code for code in codes if f"from {name}" in code) for name in PACKAGES}
    page = (ROOT / "docs/clients.md").read_text("utf-8")
    for name, module, ours, theirs in [
        (
            "pipecat",
            "pipecat.services.openai.tts import OpenAITTSService",
            "CartesiaTTSService",
            "OpenAITTSService",
        ),
        ("livekit", "livekit.plugins import openai", "cartesia.TTS", "openai.TTS"),
    ]:
        call = re.search(rf"`({theirs}\(.+?\))`", page)[1]
        code, count = re.subn(rf"(?s)tts = {ours}\(.+?\)\n", f"tts = {call}\n", found[name])
        assert count == 1
        found[f"{name} as OpenAI's"] = f"from {module}\n{code}"
    return [pytest.param(code, id=name) for name, code in found.items()]


@pytest.mark.parametrize("code", documented_examples())
def test_an_example_saves_speech_of_the_right_length_that_whisper_understands(
    server, whisper, tmp_path, code
):
    code = code.replace("127.0.0.1:8000", server.http_url.removeprefix("http://"))
    code = code.replace("10200", str(wyoming_address(server)[1])).replace('"unused"', repr(KEY))
    before_s = server.metrics()("legato_audio_seconds_total")
    done = run(tmp_path, CLIENTS_PYTHON, "-c", code)
    assert done.returncode == 0, done.stderr[-6000:]
    made_s = server.metrics()("legato_audio_seconds_total") - before_s

    pcm, rate = read_wav((tmp_path / "speech.wav").read_bytes())
    assert -0.01 < len(pcm) / 2 / rate - made_s < 0.13  # LiveKit asks OpenAI's route for mp3, which pads
    assert whisper.word_error_rate([TEXT], [whisper.transcribe(pcm, rate)]) < 0.15


@pytest.mark.parametrize(("program", "arguments"), [("node", ["speak.mjs"]), ("go", ["run", "speak.go"])])
def test_an_example_in_another_language_speaks_or_says_why_not(server, whisper, tmp_path, program, arguments):
    command = [require(program), *arguments[:-1], ROOT / "examples" / arguments[-1], TEXT]
    settings = {"LEGATO_URL": server.http_url, "CGO_ENABLED": "0", "GOPROXY": "off"}
    refused = run(tmp_path, *command, LEGATO_API_KEY="wrong", **settings)
    assert refused.returncode == 1 and "401" in refused.stderr
    done = run(tmp_path, *command, LEGATO_API_KEY=KEY, **settings)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split()[1::2] == (TEXT.split() if program == "node" else [])
    pcm = decode((tmp_path / "speech.mp3").read_bytes(), "mp3", 16_000)
    assert whisper.word_error_rate([TEXT], [whisper.transcribe(pcm, 16_000)]) < 0.15
