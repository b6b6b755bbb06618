import contextlib
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import filelock
import pytest

from legato.errors import AlreadyExistsError, ConfigurationError, InvalidRequestError, UnavailableError
from legato_gateway.voices import store as voice_store
from legato_gateway.voices.store import VoiceStore

FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data" / "voices"


@pytest.fixture
def store(folder):
    return VoiceStore(folder, max_voices=10)


def names(store):
    return [voice.name for voice in store.list()]


def test_a_voice_comes_back_whole_through_another_gateway(store, folder):
    other = VoiceStore(folder, max_voices=10)
    added = store.add("Zoë", audio=b"RIFF...", transcript="你好", consent="form 7", duration_s=2.5)
    assert other.get("ZOE\u0308") == added
    assert (added.audio, added.audio_sha256) == (b"RIFF...", hashlib.sha256(b"RIFF...").hexdigest())
    assert [(voice.audio, voice.audio_size) for voice in other.list()] == [(b"", 7)]
    other.add("zoë", speaker_embedding=[0.5, -1], replace=True)
    assert store.get("Zoë").speaker_embedding == (0.5, -1.0)
    other.delete("ZOË")
    assert store.get("Zoë") is None


def test_reading_makes_no_directory(store, tmp_path):
    assert (store.list(), store.get("ada")) == ([], None)
    assert not store.delete("ada")
    assert list(tmp_path.iterdir()) == []


def test_format_1_opens(tmp_path):
    store = VoiceStore(shutil.copytree(FORMAT_1, tmp_path / "voices"), max_voices=10)
    assert names(store) == ["Zoë Tone", "矢量"]
    voice = store.get("zoë tone")
    assert (voice.transcript, voice.description, voice.consent) == ("A steady tone.", "440 Hz", "synthetic")
    assert (voice.mime_type, voice.duration_s, voice.created_at) == ("audio/wav", 0.5, 1_700_000_000)
    assert voice.audio.startswith(b"RIFF") and hashlib.sha256(voice.audio).hexdigest() == voice.audio_sha256
    assert store.get("矢量").speaker_embedding == (0.25, -0.5, 1.0)


@pytest.mark.parametrize(
    "name", ["", " ", "..", "../up", "/abs", "a\\b", "a\0", "a\n", " a", "x" * 101, "\ud800", "\u200c"]
)
def test_bad_names_touch_nothing(store, tmp_path, name):
    with pytest.raises(InvalidRequestError, match="name"):
        store.add(name, audio=b"x")
    assert store.get(name) is None
    assert not store.delete(name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["علی\u200cرضا", "ශ්\u200dරී", "👩\u200d🚀"])
def test_a_name_may_hold_the_joiners_of_its_script(store, name):
    store.add(name, audio=b"x")
    assert names(store) == [name]


def test_awkward_names_stay_apart(store):
    awkward = [".lock", "a b", "a_b", "CON", "声" * 100, "音" * 100]
    for name in awkward:
        store.add(name, audio=name.encode())
    assert [store.get(name).audio.decode() for name in names(store)] == awkward


@pytest.mark.parametrize(
    "fields",
    [{}, {"speaker_embedding": [float("nan")]}, {"audio": b"x", "transcript": "x" * 10_001}],
)
def test_bad_fields(store, fields):
    with pytest.raises(InvalidRequestError):
        store.add("ada", **fields)


def write_newer(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("voice.json", json.dumps({"format": 3}))


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [(write_newer, "has format 3.*upgrade"), (lambda path: os.truncate(path, 100), "is damaged")],
)
def test_an_unreadable_voice_is_reported_and_hides_no_other(store, folder, caplog, spoil, expected):
    store.add("ada", audio=b"a")
    store.add("bo", audio=b"b")
    spoil(next(folder.glob("ada-*")))
    assert names(store) == names(store) == ["bo"]
    assert caplog.text.count("ada-") == 1
    with pytest.raises(ConfigurationError, match=expected):
        store.get("ada")
    store.delete("ada")
    assert store.get("ada") is None


def test_no_flipped_byte_changes_a_voice_unnoticed(store, folder):
    added = store.add("ada", audio=b"some audio", transcript="Hello.")
    path = next(folder.glob("ada-*"))
    whole = path.read_bytes()
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x49]) + whole[position + 1 :])
        try:
            assert store.get("ada") == added
        except ConfigurationError as error:
            assert "damaged" in error.message


def test_the_limit_holds_across_gateways(folder):
    def add(index):
        try:
            return VoiceStore(folder, max_voices=5).add(f"v{index}", audio=b"x").name
        except InvalidRequestError as error:
            assert "max_voices is 5" in error.message

    with ThreadPoolExecutor(8) as pool:
        accepted = sorted(filter(None, pool.map(add, range(8))))
    store = VoiceStore(folder, max_voices=5)
    assert names(store) == accepted and len(accepted) == 5
    assert store.add(accepted[0], audio=b"replaced", replace=True).audio == b"replaced"


def test_of_gateways_that_race_for_a_name_only_one_gets_it(folder):
    def add(index):
        with contextlib.suppress(AlreadyExistsError):
            return VoiceStore(folder, max_voices=5).add("ada", audio=bytes([index]), owner="acme")

    with ThreadPoolExecutor(8) as pool:
        (winner,) = filter(None, pool.map(add, range(8)))
    assert VoiceStore(folder, max_voices=5).get("ada", owner="acme") == winner


def test_a_private_file_that_is_renamed_does_not_become_anothers(store, folder):
    store.add("ada", audio=b"shared")
    store.add("ada", audio=b"private", owner="acme")
    next(folder.glob("key.*")).replace(next(folder.glob("ada-*")))
    assert store.list() == []
    with pytest.raises(ConfigurationError, match="damaged"):
        store.get("ada")


def test_a_reader_never_sees_half_a_replacement(store):
    def replace_often():
        for index in range(30):
            store.add("ada", audio=bytes([index]) * 200_000, transcript=str(index), replace=True)

    store.add("ada", audio=bytes(200_000), transcript="0")
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(replace_often)
        while not writer.done():
            voice = store.get("ada")
            assert voice.audio == bytes([int(voice.transcript)]) * 200_000
        writer.result()


def test_a_writer_killed_before_its_rename_loses_nothing(store, folder):
    old = store.add("ada", audio=b"old")
    writer = f"""
import os, signal
from legato_gateway.voices.store import VoiceStore
os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
VoiceStore({str(folder)!r}, 10).add("ada", audio=b"new", replace=True)
"""
    assert subprocess.run([sys.executable, "-c", writer]).returncode == -signal.SIGKILL
    assert list(folder.glob(".*.partial"))
    assert store.get("ada") == old and names(store) == ["ada"]
    VoiceStore(folder, max_voices=10)
    assert not list(folder.glob(".*.partial"))


def test_a_frozen_writer_blocks_no_reader_and_others_may_retry(store, folder, monkeypatch):
    store.add("ada", audio=b"a")
    monkeypatch.setattr(voice_store, "LOCK_TIMEOUT_S", 0.05)
    with filelock.FileLock(folder / ".lock"):
        assert store.get("ada").audio == b"a"
        with pytest.raises(UnavailableError):
            store.add("bo", audio=b"b")


def test_a_directory_that_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ConfigurationError, match="--voices-dir"):
        VoiceStore(tmp_path / "file", max_voices=1).add("ada", audio=b"a")
