"""Each release's voice store and today's gateway, on one folder."""

import json
import shutil

import pytest

from legato import Client
from tests.support.api import VOICES, http_client
from tests.support.deployments import serve_pipeline, voice_clip
from tests.support.releases import run

OPEN_STORE = """
import json, pathlib, sys
import legato_gateway

package = pathlib.Path(legato_gateway.__file__).parent
assert package.is_relative_to(pathlib.Path.cwd()), package
if (package / "voice_store.py").exists():
    from legato_gateway.voice_store import VoiceStore
else:
    from legato_gateway.voices.store import VoiceStore
store = VoiceStore(sys.argv[1], 10)
"""
ADD = """
store.add(
    "Zoë", audio=pathlib.Path(sys.argv[2]).read_bytes(), transcript="你好", description="warm",
    consent="form 7", mime_type="audio/wav", duration_s=2.0,
)
"""
READ = """
found = [name for name in ("Mine", "Ours") if store.get(name)]
print(json.dumps([found, [voice.name for voice in store.list()]]))
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released") / "voices"
    with serve_pipeline(
        "fake", "--voices-dir", folder, "--api-key", "boss", api_keys={"acme": "acme"}
    ) as server:
        server.voices = folder
        yield server


@pytest.fixture
def server(running):
    yield running
    shutil.rmtree(running.voices)


def test_its_voices_open_whole_as_shared_ones_and_speak(release, server, tmp_path):
    (tmp_path / "clip.wav").write_bytes(clip := voice_clip(1))
    run(release, "-c", OPEN_STORE + ADD, server.voices, tmp_path / "clip.wav")
    with http_client(server, "boss") as http:
        (voice,) = http.get(VOICES).json()["uploaded_voices"]
    assert voice.pop("created_at") > 0
    assert voice == {
        **{
            "name": "Zoë",
            "shared": True,
            "consent": "form 7",
            "ref_text": "你好",
            "speaker_description": "warm",
        },
        **{
            "file_size": len(clip),
            "mime_type": "audio/wav",
            "embedding_source": "audio",
            "embedding_dim": None,
        },
    }
    with Client(server.grpc_address, api_key="acme") as client:
        stored, sent = (
            client.synthesize("Hi.", seed=1, **how).read() for how in ({"voice": "zoë"}, {"ref_audio": clip})
        )
    assert stored == sent


def test_it_serves_todays_shared_voices_and_no_private_one(release, server):
    for key, name in (("acme", "Mine"), ("boss", "Ours")):
        with Client(server.grpc_address, api_key=key) as client:
            client.add_voice(name, voice_clip(2))
    assert json.loads(run(release, "-c", OPEN_STORE + READ, server.voices)) == [["Ours"], ["Ours"]]
