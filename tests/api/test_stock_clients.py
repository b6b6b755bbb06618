"""Pipecat, LiveKit, Cartesia's SDK and Wyoming's client, unmodified, run by scripts/test-clients."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.support.api import SPEECH, http_client, read_wav, sse_audio, sse_events
from tests.support.deployments import serve_pipeline
from tests.support.doc_examples import examples
from tests.support.listeners import SEEDED, wyoming_address
from tests.support.programs import ROOT
from tests.support.sound import decibels, decode, samples

pytestmark = pytest.mark.clients

PACKAGES = ("pipecat", "livekit", "cartesia", "wyoming")
KEY = "the-key"
TEXT = "Your table is ready. Please follow me."
REPLY = (
    "Thank you for waiting. Your order of $4.75 left our warehouse on Monday and should reach your door "
    "before the end of this week. Is there anything else that I can do for you today?"
)


@pytest.fixture(scope="module")
def server():
    with serve_pipeline("piper", "--wyoming-port", 0, "--api-key", KEY, **SEEDED) as server:
        yield server
        assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def whisper():
    from legato.verify.whisper import Transcriber

    return Transcriber()


def run(folder, *arguments):
    command = [ROOT / ".venv-clients/bin/python", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr[-6000:]
    return done.stdout


def run_client(name, server, folder, *arguments):
    script = Path(__file__).with_name("stock_clients") / f"{name}.py"
    return json.loads(run(folder, script, server.http_url, KEY, *arguments))


def loudness(pcm, rate):
    """Of each 20 ms. Samples will not do: a flush moves the resampler by part of one."""
    levels, step = abs(samples(pcm).astype(float)), rate // 50
    return levels[: len(levels) // step * step].reshape(-1, step).mean(axis=1)


def speech_and_words(server, text, rate):
    fields = {
        "input": text,
        "response_format": "pcm",
        "sample_rate": rate,
        "stream": True,
        "word_timestamps": True,
    }
    with http_client(server, KEY) as client:
        events = sse_events(client.post(SPEECH, json=fields).text)
    return b"".join(sse_audio(events)), [word for event in events for word in event.get("words", [])]


@pytest.mark.parametrize(
    ("client", "arguments", "after_s", "encoding", "rate"),
    [
        ("pipecat_agent", ("pcm_s16le", 24_000, "sentence"), 5.5, "pcm", 24_000),
        ("pipecat_agent", ("pcm_mulaw", 8000, "token"), 6.5, "mulaw", 8000),
        ("livekit_agent", (), 6, "pcm", 24_000),
    ],
)
def test_after_an_interruption_the_history_holds_the_words_that_were_played(
    server, tmp_path, client, arguments, after_s, encoding, rate
):
    interrupted, following = run_client(client, server, tmp_path, REPLY, after_s, *arguments)
    played = decode((tmp_path / "played").read_bytes(), encoding, rate)
    speech, words = speech_and_words(server, REPLY, rate)
    agreement = np.corrcoef(loudness(played, rate), loudness(speech[: len(played)], rate))[0, 1]
    assert agreement > 0.99, "so the words' times hold for what was played"

    heard = [word["text"] for word in words if (word["start_s"] + word["end_s"]) / 2 < len(played) / 2 / rate]
    if client == "livekit_agent":  # its plugin may drop the space between two sentences
        interrupted = re.sub(r"(?<=\.)(?=[A-Z])", " ", interrupted)
    kept = interrupted.split()
    print(f"{client} played {len(heard)} words, and kept {len(kept)}")
    assert "$4.75" in heard and "week." not in heard
    assert kept == REPLY.split()[: len(kept)]
    assert abs(len(kept) - len(heard)) <= 1
    assert following.strip() == "Yes, go on."


def test_cartesias_sdk_at_every_route(server, tmp_path):
    report = run_client("cartesia_sdk", server, tmp_path, TEXT)
    streams = ("sse", "first context", "second context")
    assert report == {"voices": ["en_US-ljspeech-medium"], "wrong key": 401} | dict.fromkeys(
        streams, TEXT.split()
    )
    speech, _ = speech_and_words(server, TEXT, 24_000)
    heard = [decode((tmp_path / "wav").read_bytes(), "wav", 24_000)]
    heard += [(tmp_path / name).read_bytes() for name in streams]
    assert min(decibels(audio, speech) for audio in heard) > 50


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
    run(tmp_path, "-c", code)
    made_s = server.metrics()("legato_audio_seconds_total") - before_s

    pcm, rate = read_wav((tmp_path / "speech.wav").read_bytes())
    assert -0.01 < len(pcm) / 2 / rate - made_s < 0.13  # LiveKit asks OpenAI's route for mp3, which pads
    assert whisper.word_error_rate([TEXT], [whisper.transcribe(pcm, rate)]) < 0.15
