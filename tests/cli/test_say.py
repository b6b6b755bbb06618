import os
import re
import signal
import subprocess

import av
import psutil
import pytest

from legato import Client
from tests.support.api import read_wav
from tests.support.command import environment, invoke, legato, refusal
from tests.support.deployments import FAKE_ENV
from tests.support.servers import LEGATO

TEXT = "Hello there.\nThis is the café."


def frames_of(path):
    return read_wav(path.read_bytes())[0]


@pytest.fixture(scope="module")
def spoken(piper_server):
    with Client(piper_server.grpc_address) as client:
        return client.synthesize(TEXT, seed=3).read()


def test_say_starts_a_private_server(tmp_path, spoken):
    output, _ = legato("say", TEXT, "-o", tmp_path / "a.wav", "--seed", 3)
    assert re.search(rb"a\.wav: [\d.]+ s of audio at 22050 Hz, first audio after \d+ ms, seed 3", output)
    assert len(frames_of(tmp_path / "a.wav")) == len(spoken)


def test_options_and_the_extension_reach_the_server(piper_server, tmp_path, spoken):
    options = ["--seed", 3, "--speed", 0.5, "--sample-rate", 16_000, "--server", piper_server.grpc_address]
    invoke("say", TEXT, "-o", tmp_path / "a.flac", *options)
    with av.open(str(tmp_path / "a.flac")) as file:
        assert (file.format.name, file.streams.audio[0].rate) == ("flac", 16_000)
        assert file.duration / av.time_base > 1.3 * len(spoken) / 2 / 22_050


def test_audio_flows_while_input_is_open_and_ctrl_c_leaves_no_process():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command, env = [*LEGATO, "say", "-", "-o", "-", "--deploy", "fake"], environment() | FAKE_ENV
    with subprocess.Popen(command, env=env, start_new_session=True, **pipes) as process:
        process.stdin.write(b"This is heard early. And this")
        process.stdin.flush()
        assert process.stdout.read(4) == b"RIFF"
        services = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        process.stdout.read()
        assert process.wait() == 130
        assert b"Traceback" not in process.stderr.read()
    assert len(services) >= 3
    assert psutil.wait_procs(services, timeout=30)[1] == []


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ([" \n"], "blank"),
        (["a " * 50_001], "100,000"),
        (["Hi.", "-o", "a.txt"], "audio format"),
        (["Hi.", "-o", "missing/a.wav"], "cannot write"),
        (["Hi.", "--format", "wma"], "wma"),
        (["Hi.", "--ref-audio", "missing.wav"], "cannot read missing.wav"),
        (["Hi.", "--ref-text", "Hi."], "--ref-audio"),
        (["Hi.", "--extra-params", "[]"], "JSON object"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_fails_before_a_server_is_started(arguments, fault, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Starting a server would fail on the model, with another message.
    assert fault in refusal("say", *arguments, "--deploy", "piper", "--model", tmp_path / "no-model")
    assert list(tmp_path.iterdir()) == []


def test_blank_standard_input_fails_before_a_server_is_started(tmp_path):
    assert "blank" in refusal("say", "-", "-o", "-", "--model", tmp_path / "no-model", run=legato)


def test_an_unknown_voice_is_one_line_and_leaves_no_file(piper_server, tmp_path):
    server = piper_server.grpc_address
    assert "nobody" in refusal(
        "say", "Hi.", "-o", tmp_path / "a.wav", "--voice", "nobody", "--server", server
    )
    assert list(tmp_path.iterdir()) == []


def test_a_file_is_spoken_as_its_text(piper_server, tmp_path, spoken):
    (tmp_path / "notes.txt").write_text(TEXT, "utf-16", newline="\r\n")
    options = ["-o", tmp_path / "a.wav", "--seed", 3, "--server", piper_server.grpc_address]
    invoke("say", "--file", tmp_path / "notes.txt", *options)
    assert len(frames_of(tmp_path / "a.wav")) == len(spoken)


def test_a_files_name_as_the_text_gets_a_hint(piper_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    assert "use --file" in invoke("say", "notes.txt", "--server", piper_server.grpc_address)[1]
    assert "either the text to say, or --file" in refusal("say", "Hello.", "--file", "notes.txt")
    assert "cannot read gone.txt" in refusal("say", "--file", "gone.txt")


def test_the_default_file_is_named_for_its_format(piper_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for format in ("mp3", "mulaw"):  # a WAV file can hold the second
        invoke("say", "Hi.", "--format", format, "--server", piper_server.grpc_address)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["speech.mp3", "speech.wav"]
