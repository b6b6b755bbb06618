"""SIGKILL of a real gateway while it writes an upload."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from legato import Client, LegatoError
from legato_gateway.voices.store import VoiceStore
from tests.support.deployments import voice_clip
from tests.support.gateways import fake_gateway
from tests.support.servers import wait_for


def large_wav():
    """A short clip, which is quick to prepare, with padding that is slow to write."""
    return voice_clip(0) + b"JUNK" + (9 << 20).to_bytes(4, "little") + bytes(9 << 20)


def freeze_in_mid_write(process, voices):
    if not any(voices.glob(".*.partial")):
        return False
    process.suspend()
    wait_for(lambda: process.status() == psutil.STATUS_STOPPED, "the gateway to stop")
    if any(voices.glob(".*.partial")):
        return True
    process.resume()
    return False


def test_a_kill_in_mid_upload_loses_nothing_and_leaves_nothing(stages, tmp_path):
    voices, audio, accepted = tmp_path / "voices", large_wav(), []
    gateway_for_acme = partial(fake_gateway, tmp_path, *stages, api_keys={"acme": "acme-key"})

    def keep_replacing(client):
        for take in map(str, itertools.count()):
            client.add_voice("ada", audio, description=take, replace=True)
            accepted.append(take)

    with (
        ThreadPoolExecutor(1) as pool,
        gateway_for_acme() as gateway,
        Client(gateway.grpc_address, api_key="acme-key") as client,
    ):
        client.add_voice("bo", audio, description="bystander")
        uploads, process = pool.submit(keep_replacing, client), psutil.Process(gateway.process.pid)
        wait_for(lambda: accepted, "a first upload")
        wait_for(lambda: freeze_in_mid_write(process, voices), "an upload to be caught", timeout_s=200)
        process.kill()
        with pytest.raises(LegatoError):
            uploads.result()

    with gateway_for_acme() as gateway, Client(gateway.grpc_address, api_key="acme-key") as client:
        stored = {voice.name: voice.description for voice in client.voices() if not voice.built_in}
        assert stored == {"ada": accepted[-1], "bo": "bystander"}
        assert sorted(path.suffix for path in voices.iterdir() if path.name != ".lock") == [".voice"] * 2
        assert client.synthesize("Hello.", voice="ada").read()
    assert VoiceStore(voices, max_voices=2).get("ada", owner="acme").audio == audio
