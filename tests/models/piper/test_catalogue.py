"""Voices from Piper's catalogue, which changes between one download and the next."""

import json

import pytest

from legato.errors import ConfigurationError
from legato.models.piper.voice import find_voice

CATALOGUE = "rhasspy/piper-voices"
FIRST, SECOND, THIRD = "en_US-ljspeech-medium", "en_US-john-medium", "en_US-amy-medium"
DESCRIPTION = {
    "num_symbols": 1,
    "num_speakers": 1,
    "audio": {"sample_rate": 22_050},
    "espeak": {"voice": "en-us"},
    "phoneme_id_map": {},
}


def catalogue(edition):
    files = {}
    for voice in (FIRST, SECOND, THIRD):
        path = f"en/en_US/{voice.split('-')[1]}/medium/{voice}.onnx"
        files |= {path: f"{voice} {edition}".encode(), f"{path}.json": json.dumps(DESCRIPTION).encode()}
    return files


def content(model):
    return find_voice(model).model.read_text()


def test_every_cached_voice_works_offline_after_the_catalogue_has_changed(hub):
    hub.publish(CATALOGUE, catalogue("old"))
    find_voice(FIRST)
    hub.publish(CATALOGUE, catalogue("new"))
    find_voice(SECOND)
    hub.go_offline()
    assert (content(FIRST), content(SECOND)) == (f"{FIRST} old", f"{SECOND} new")
    with pytest.raises(ConfigurationError, match=f"cannot get the Piper voice '{THIRD}'"):
        find_voice(THIRD)


@pytest.mark.parametrize(("name", "voice"), [(CATALOGUE, FIRST), (SECOND, SECOND)])
def test_a_revision_fetches_one_voice_and_no_other_revision_stands_in(hub, name, voice):
    old = hub.publish(CATALOGUE, catalogue("old"))
    hub.publish(CATALOGUE, catalogue("new"))
    assert content(name) == f"{voice} new"
    assert content(f"{name}@{old}") == f"{voice} old"
    assert all(voice in path for path in hub.downloaded)
    hub.go_offline()
    assert (content(name), content(f"{name}@{old}")) == (f"{voice} new", f"{voice} old")


def test_a_copy_of_the_catalogue_under_another_name_is_not_downloaded_whole(hub):
    hub.publish("someone/voices", catalogue("old"))
    with pytest.raises(ConfigurationError, match=r"lacks \*\.onnx"):
        find_voice("someone/voices")
    assert hub.downloaded == []
