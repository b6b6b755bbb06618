"""The Pipecat and LiveKit examples of the docs, run as written, by scripts/test-clients."""

import subprocess

import pytest

from legato.verify.whisper import Transcriber
from tests.support.doc_examples import examples
from tests.support.doors import read_wav
from tests.support.programs import ROOT

pytestmark = pytest.mark.clients

TEXT = "Your table is ready. Please follow me."


@pytest.fixture(scope="module")
def whisper():
    return Transcriber()


@pytest.mark.parametrize(("package", "codec_padding_s"), [("pipecat", 0), ("livekit", 0.12)])
def test_speech_of_the_right_length_that_whisper_understands(
    piper_server, whisper, tmp_path, package, codec_padding_s
):
    codes = [example.values[0].code for example in examples("docs/clients.md")]
    (code,) = [code for code in codes if f"from {package}." in code]
    before_s = piper_server.metrics()("legato_audio_seconds_total")
    command = [
        ROOT / ".venv-clients/bin/python",
        "-c",
        code.replace("http://127.0.0.1:8000", piper_server.http_url),
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    made_s = piper_server.metrics()("legato_audio_seconds_total") - before_s

    pcm, rate = read_wav((tmp_path / "speech.wav").read_bytes())
    assert -0.01 < len(pcm) / 2 / rate - made_s < codec_padding_s + 0.01
    # These clients cannot send a seed, so one word of the seven may be misheard.
    assert whisper.word_error_rate([TEXT], [whisper.transcribe(pcm, rate)]) < 0.15
