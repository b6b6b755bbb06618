"""`legato say` on long texts: changes of voice, progress, and what is left when it stops."""

import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import av
import pytest

from legato import Client
from legato.cli.voice_tags import split_at_voices
from tests.support.api import read_wav
from tests.support.command import environment, invoke, legato, refusal
from tests.support.deployments import serve_pipeline
from tests.support.servers import LEGATO, wait_for

DIALOGUE = 'One here. <voice name="anna">Zwei da.</voice>\n<voice name="plain">Three.</voice>'


@pytest.fixture(scope="module")
def server():
    stages = [{"stage_id": 0, "default_sampling_params": {"max_tokens": 200}}, {"stage_id": 1}]
    with serve_pipeline("fake", voices={"anna": "de-16000"}, stages=stages, connectors={}) as server:
        yield server


@pytest.fixture
def say(server, tmp_path, monkeypatch):
    """The command's first arguments, to be run in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return "say", "--server", server.grpc_address, "--seed", "1"


def samples_of(path):
    return read_wav(Path(path).read_bytes())[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a<voice name='x'>b<VOICE name=y>c</voice>d</voice>e", [None, "x", "y", "x", None]),
        ('a<voice gender="female">b</voice>c</voice>', [None, None, None]),
        ('a `<voice name="x">` <!-- <voice name="x"> --> a <voice> b', [None]),
        (
            '<think><voice name="x"></think>```\n<voice name="x">\n``` a <think> tag<voice name="y">b',
            [None, "y"],
        ),
    ],
)
def test_a_text_is_split_at_the_same_voices_however_it_arrives(text, expected):
    for pieces in ([text], list(text)):
        passages = list(split_at_voices(pieces))
        assert list({passage.part: passage.voice for passage in passages}.values()) == expected
        assert all(text.startswith(passage.text, passage.start) for passage in passages)
        assert len(expected) > 1 or "".join(passage.text for passage in passages) == text


def test_voice_tags_change_the_voice_in_one_file_with_one_set_of_subtitles(say, server, tmp_path):
    invoke(*say, DIALOGUE, "--subtitles", "speech.srt")
    legato(*say, "-", "-o", "piped.wav", stdin=DIALOGUE.encode())
    invoke(*say, DIALOGUE, "-o", "speech.flac")
    with Client(server.grpc_address) as client:
        german = client.synthesize("Zwei da.", voice="anna", seed=1, sample_rate=24_000).read()
        untagged = client.synthesize(DIALOGUE, seed=1).read()
    samples = samples_of("speech.wav")
    assert german[:-400] in samples and german[:-400] not in untagged
    assert samples_of("piped.wav") == samples
    with av.open("speech.flac") as file:
        assert file.streams.audio[0].duration == len(samples) // 2
        assert b"".join(frame.to_ndarray().tobytes() for frame in file.decode()) == samples
    subtitles = (tmp_path / "speech.srt").read_text()
    assert re.findall("[A-Za-z]+", subtitles) == ["One", "here", "Zwei", "da", "Three"]
    assert float(re.findall(r":(\d\d,\d+)", subtitles)[-1].replace(",", ".")) == pytest.approx(
        len(samples) / 48_000, abs=0.1
    )


def test_an_unknown_voice_in_a_tag_is_refused_before_any_speech(say, tmp_path):
    assert "nobody" in refusal(*say, 'Hello. <voice name="nobody">Bye.</voice>')
    assert list(tmp_path.iterdir()) == []


def test_a_failure_keeps_the_audio_so_far_and_says_where_it_got_to(say, tmp_path):
    (tmp_path / "speech.partial.wav").write_text("of an earlier run")
    _, errors = legato(
        *say, "-", "--subtitles", "a.srt", stdin=b'\nHello.\nGo on.<voice name="x">No.', status=1
    )
    assert "character 14 of 33, on line 3, after 'Hello. Go on.'" in errors
    assert "speech.partial-2.wav" in errors and "'x'" in errors
    assert sorted(os.listdir()) == ["a.partial-2.srt", "speech.partial-2.wav", "speech.partial.wav"]  # noqa: PTH208
    assert samples_of("speech.partial-2.wav")
    assert (tmp_path / "speech.partial.wav").read_text() == "of an earlier run"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_a_terminal_shows_progress_and_a_signal_keeps_the_audio(say, tmp_path, stop):
    (tmp_path / "speech.wav").write_text("untouched")
    terminal, stderr = pty.openpty()
    command, env = [*LEGATO, *say, "-"], environment() | {"TERM": "xterm", "COLUMNS": "200"}
    command = ["env", "--default-signal=HUP", *command]  # the tests may run under nohup
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stderr=stderr) as process:
        process.stdin.write(b"This sentence is heard. And this one")
        process.stdin.flush()
        shown = bytearray()
        wait_for(lambda: shown.extend(os.read(terminal, 4096)) or b"2 s of audio" in shown, "progress")
        process.send_signal(stop)
        assert process.wait() == 130
    os.close(stderr)
    while b"speech.partial.wav" not in shown:
        shown += os.read(terminal, 4096)
    os.close(terminal)
    assert b"Stopped at character" in shown
    assert sorted(path.name for path in tmp_path.iterdir()) == ["speech.partial.wav", "speech.wav"]
    assert samples_of("speech.partial.wav") and (tmp_path / "speech.wav").read_text() == "untouched"


def test_speech_that_is_cut_is_kept_and_is_an_error(say):
    output, errors = invoke(*say, "word " * 30, status=1)
    assert b"speech.wav" in output and "length cap" in errors
    assert samples_of("speech.wav")


def test_text_in_an_unclosed_block_gets_a_warning(say):
    assert "12 characters are not spoken" in invoke(*say, "Hello. <think>Hm so")[1]
