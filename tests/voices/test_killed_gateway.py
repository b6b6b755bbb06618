"""SIGKILL of a real gateway while it writes an upload."""

import contextlib
import io
import itertools
import wave
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from legato import Client, LegatoError
from legato_gateway.voices.store import VoiceStore
from tests.support.servers import free_port, start, wait_for


def large_wav():
    """A short clip, which is quick to prepare, with padding that is slow to write."""
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, 16_000, 0, "NONE", ""))
        writer.writeframes((8000 * np.sin(np.arange(32_000) / 9)).astype("<i2").tobytes())
    return file.getvalue() + b"JUNK" + (9 << 20).to_bytes(4, "little") + bytes(9 << 20)


def freeze_in_mid_write(process, voices):
    if not any(voices.glob(".*.partial")):
        return False
    process.suspend()
    wait_for(lambda: process.status() == psutil.STATUS_STOPPED, "the gateway to stop")
    if any(voices.glob(".*.partial")):
        return True
    process.resume()
    return False


@pytest.mark.slow
def test_a_kill_in_mid_upload_loses_nothing_and_leaves_nothing(tiny_checkpoint, tmp_path):
    voices, audio, accepted = tmp_path / "voices", large_wav(), []
    ports = {"talker": free_port(), "code2wav": free_port()}
    gateway_command = [
        *("gateway", "voxcpm2", "--model", tiny_checkpoint("voxcpm2"), "--device", "cpu"),
        *(f"--{stage}=127.0.0.1:{port}" for stage, port in ports.items()),
        *("--grpc-port", 0, "--http-port", 0, "--voices-dir", voices),
    ]

    def keep_replacing(client):
        for take in map(str, itertools.count()):
            client.add_voice("ada", audio, description=take)
            accepted.append(take)

    with contextlib.ExitStack() as stages:
        for stage, port in ports.items():
            stages.enter_context(start(stage, "--port", port, "--metrics-port", 0))
        with (
            ThreadPoolExecutor(1) as pool,
            start(*gateway_command) as gateway,
            Client(gateway.await_ready().grpc_address) as client,
        ):
            client.add_voice("bo", audio, description="bystander")
            uploads, process = pool.submit(keep_replacing, client), psutil.Process(gateway.process.pid)
            wait_for(lambda: accepted, "a first upload")
            wait_for(lambda: freeze_in_mid_write(process, voices), "an upload to be caught", timeout_s=200)
            process.kill()
            with pytest.raises(LegatoError):
                uploads.result()

        with start(*gateway_command) as gateway, Client(gateway.await_ready().grpc_address) as client:
            stored = {voice.name: voice.description for voice in client.voices() if not voice.built_in}
            assert stored == {"ada": accepted[-1], "bo": "bystander"}
            assert sorted(path.suffix for path in voices.iterdir() if path.name != ".lock") == [".voice"] * 2
            assert client.synthesize("Hello.", voice="ada", max_new_tokens=3, whole_file=True).read()
    assert VoiceStore(voices, max_voices=2).get("ada").audio == audio
