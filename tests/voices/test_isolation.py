"""Random operations by several keys, at every protocol, with reloads and restarts in between.

Each answer must equal that of a small model, which is never shown another key's voices. So no key observes or
changes what is another's.
"""

import random
import socket
from collections import Counter
from dataclasses import dataclass

import pytest
from wyoming.event import read_event, write_event
from wyoming.info import Describe

from legato import Client, LegatoError
from tests.support.api import VOICES, http_client
from tests.support.deployments import voice_clip
from tests.support.gateways import fake_gateway, reload
from tests.support.listeners import LISTENERS, ListenerError, wyoming_address

TEXT = "Hi."
UUID = "71a7ad14-091c-4e8e-a314-022ece01c121"
NAMES = ["Anna", "ANNA", "Maß", "MASS", "Zoë", UUID]
ALIASES = {"narrator": "Zoë"}
MAX_VOICES = 2
OPERATOR, SHARED = "", ""
"""The holder of `--api-key` has no name, and so no voices but the shared ones."""
KEYS = ["acme", "Acme", "boss"]
STEPS = 150


@dataclass(frozen=True)
class Upload:
    name: str
    number: int
    """It chooses the clip, and is written into the transcript, the consent and the description."""


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.voices = {owner: {} for owner in (SHARED, *KEYS)}
        self.secrets = {OPERATOR: "operator-secret"} | {key: f"{key}-secret" for key in KEYS}
        self.admins = {OPERATOR, "boss"}
        self.removed = set()
        self.uploads = 0
        self.seen = Counter()
        self.server = None

    def settings(self):
        keys = {
            key: {"key": self.secrets[key], "admin": key in self.admins}
            for key in KEYS
            if key not in self.removed
        }
        return {"api_keys": keys, "voice_aliases": ALIASES, "limits": {"max_voices": MAX_VOICES}}

    def visible(self, key):
        """By folded name, each with its owner."""
        return {name: (owner, one) for owner in (SHARED, key) for name, one in self.voices[owner].items()}

    def step(self):
        key = self.random.choice([key for key in self.secrets if key not in self.removed])
        operations = [self.add, self.delete, self.speak, self.list, self.change_keys]
        (operation,) = self.random.choices(operations, [8, 3, 8, 3, 1])
        self.seen[operation.__name__, operation(key)] += 1

    def add(self, key):
        self.uploads += 1
        upload = Upload(self.random.choice(NAMES), self.uploads)
        replace, shared = self.random.random() < 0.4, self.random.random() < 0.2
        owner, folded = SHARED if shared else key, upload.name.casefold()
        found = self.visible(owner).get(folded)
        if owner == SHARED and key not in self.admins:
            expected = 403
        elif found and not replace:
            expected = 409
        elif found and found[0] != owner:
            expected = 400 if key in self.admins else 403
        else:
            expected = 400 if not found and len(self.voices[owner]) == MAX_VOICES else 200

        clip, mark = voice_clip(upload.number, 0.6), str(upload.number)
        fields = {"consent": mark, "replace": replace, "shared": shared}
        form = {"name": upload.name, "ref_text": mark, "speaker_description": mark, **fields}
        status = self.either(
            key,
            lambda http: http.post(VOICES, data=form, files={"audio_sample": clip}),
            lambda sdk: sdk.add_voice(upload.name, clip, transcript=mark, description=mark, **fields),
        )
        assert status == expected
        if status == 200:
            self.voices[owner][folded] = upload
        return status

    def delete(self, key):
        name = self.random.choice(NAMES)
        owner, upload = self.visible(key).get(name.casefold(), (None, None))
        status = self.either(
            key, lambda http: http.delete(f"{VOICES}/{name}"), lambda sdk: sdk.delete_voice(name)
        )
        assert status == (404 if not upload else 403 if owner == SHARED and key not in self.admins else 200)
        if status == 200:
            del self.voices[owner][name.casefold()]
        return status

    def speak(self, key):
        protocol, asked = self.random.choice(list(LISTENERS)), self.random.choice([*NAMES, *ALIASES])
        visible, credential = self.visible(SHARED if protocol == "over_wyoming" else key), self.secrets[key]
        if protocol != "over_grpc" and self.random.random() < 0.2:
            with http_client(self.server, credential) as http:
                credential = http.post("/access-token").json()["token"]
        _, upload = visible.get(ALIASES.get(asked, asked).casefold(), (None, None))
        heard = LISTENERS[protocol](self.server, TEXT, credential, asked)
        if upload:
            with self.sdk(key) as sdk:
                assert (
                    b"".join(heard) == sdk.synthesize(TEXT, ref_audio=voice_clip(upload.number, 0.6)).read()
                )
            return 200
        with pytest.raises(ListenerError) as refusal:
            b"".join(heard)
        named = {name.casefold() for name in NAMES if name in str(refusal.value)}
        assert refusal.value.status == 404 and named <= {*visible, asked.casefold()}
        return 404

    def list(self, key):
        visible = self.visible(key).values()
        names = sorted(["plain", *(upload.name for _, upload in visible)])
        expected = set()
        for owner, upload in visible:
            record = str(upload.number) if owner != SHARED or key in self.admins else ""
            expected.add((upload.name, owner == SHARED, str(upload.number), record))
        with http_client(self.server, self.secrets[key]) as http, self.sdk(key) as sdk:
            listing = http.get(VOICES).json()
            for field in ("consent", "ref_text"):
                stored = listing["uploaded_voices"]
                assert {
                    (v["name"], v["shared"], v["speaker_description"], v.get(field, "")) for v in stored
                } == expected
            assert {
                (v.name, v.shared, v.description, v.transcript) for v in sdk.voices() if not v.built_in
            } == expected
            assert sorted(listing["voices"]) == names
            assert sorted(v["id"] for v in http.get("/voices").json()["data"]) == names
            assert sorted(v["id"] for v in http.get("/openwebui/v1/audio/voices").json()["voices"]) == names
            name = self.random.choice(NAMES)
            assert http.get(f"/voices/{name}").is_success == (name.casefold() in self.visible(key))
        with socket.create_connection(wyoming_address(self.server)) as link, link.makefile("rwb") as file:
            write_event(Describe().event(), file)
            offered = {voice["name"] for voice in read_event(file).data["tts"][0]["voices"]}
        assert offered == {"plain", *(upload.name for upload in self.voices[SHARED].values())}

    def change_keys(self, _):
        """Gives a key a new secret. It may also be removed, brought back, promoted or demoted."""
        key = self.random.choice(KEYS)
        old, self.secrets[key] = self.secrets[key], f"secret-{self.random.getrandbits(64)}"
        self.removed = {key} if self.random.random() < 0.3 else set()
        if self.random.random() < 0.3:
            self.admins ^= {key}
        assert reload(self.server, **self.settings()) == "in force"
        with http_client(self.server, old) as http:
            assert http.get(VOICES).status_code == 401

    def sdk(self, key):
        return Client(self.server.grpc_address, api_key=self.secrets[key])

    def either(self, key, over_http, over_grpc):
        """Returns the status, in HTTP's numbers."""
        if self.random.random() < 0.5:
            with http_client(self.server, self.secrets[key]) as http:
                return over_http(http).status_code
        try:
            with self.sdk(key) as sdk:
                over_grpc(sdk)
        except LegatoError as error:
            return error.http_status
        return 200


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))])
def test_no_key_observes_or_changes_what_is_anothers(stages, tmp_path, seed):
    world = World(seed)
    for _ in range(2):
        with fake_gateway(
            tmp_path, *stages, "--api-key", world.secrets[OPERATOR], **world.settings()
        ) as world.server:
            for _ in range(STEPS):
                world.step()
            for key in world.secrets.keys() - world.removed:
                world.list(key)
    reached = {(operation, status) for operation in ("add", "delete") for status in (200, 403)}
    assert reached | {("add", 409), ("speak", 200), ("speak", 404), ("change_keys", None)} <= set(world.seen)
