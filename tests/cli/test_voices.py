import json

from tests.support.command import invoke, refusal
from tests.support.deployments import serve_pipeline, voice_clip


def test_a_voice_is_added_replaced_shared_spoken_with_and_deleted(tmp_path):
    (clip := tmp_path / "a.wav").write_bytes(voice_clip(0))
    with serve_pipeline("fake", api_keys={"boss": {"key": "k1", "admin": True}}) as server:
        at = ["--server", server.grpc_address, "--api-key", "k1"]
        assert "API key" in refusal("voices", "list", *at[:2])
        invoke("voices", "add", "ada", clip, *at)
        assert "replace" in refusal("voices", "add", "ADA", clip, *at)
        invoke("voices", "add", "ada", clip, "--replace", "--transcript", "Hi.", "--description", "[/b]", *at)
        invoke("voices", "add", "bo", clip, "--shared", *at)
        stored = [v for v in json.loads(invoke("voices", "list", "--json", *at)[0]) if not v["built_in"]]
        assert [(v["name"], v["transcript"], v["duration_s"], v["shared"]) for v in stored] == [
            ("ada", "Hi.", 2, False),
            ("bo", "", 2, True),
        ]
        assert b"[/b]" in invoke("voices", "list", *at)[0]

        say = ["say", "Hello.", "-o", "-", "--seed", 1, *at]
        assert invoke(*say, "--voice", "ada")[0] == invoke(*say, "--ref-audio", clip)[0]

        invoke("voices", "delete", "ada", *at)
        assert "ada" in refusal("voices", "delete", "ada", *at)
