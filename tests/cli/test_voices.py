import json

import pytest

from legato import Client
from tests.support.command import legato, refusal
from tests.support.servers import serve


@pytest.mark.slow
def test_a_voice_is_added_listed_spoken_with_and_deleted(piper_server, tiny_checkpoint, tmp_path):
    with Client(piper_server.grpc_address) as piper:
        clip_s = piper.save("This is the voice that is to be cloned.", tmp_path / "a.mp3", seed=0).duration_s
    model = ["voxcpm2", "--model", str(tiny_checkpoint("voxcpm2")), "--device", "cpu"]
    with serve(*model, "--voices-dir", str(tmp_path / "voices"), "--api-key", "k1") as server:
        at = ["--server", server.grpc_address, "--api-key", "k1"]
        assert "API key" in refusal("voices", "list", *at[:2])
        legato(
            "voices", "add", "ada", tmp_path / "a.mp3", "--transcript", "Hi.", "--description", "[/b]", *at
        )
        (voice,) = [v for v in json.loads(legato("voices", "list", "--json", *at)[0]) if not v["built_in"]]
        assert (voice["name"], voice["transcript"]) == ("ada", "Hi.")
        assert abs(voice["duration_s"] - clip_s) < 0.2
        assert b"[/b]" in legato("voices", "list", *at)[0]

        say = ["say", "Hello.", "-o", "-", "--seed", 1, *at]
        stored, _ = legato(*say, "--voice", "ada")
        inline, _ = legato(*say, "--ref-audio", tmp_path / "a.mp3", "--ref-text", "Hi.")
        assert len(stored) == len(inline)
        assert stored != legato(*say)[0]

        legato("voices", "delete", "ada", *at)
        assert "ada" in refusal("voices", "delete", "ada", *at)
