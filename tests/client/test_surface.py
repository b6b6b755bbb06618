import inspect
import subprocess
import sys

import pytest

import legato
from legato.v1 import speech_pb2 as pb


def public(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


def test_the_public_names_are_pinned():
    assert set(legato.__all__) == {
        *("Client", "AudioStream", "LiveStream", "AsyncClient", "AsyncAudioStream", "AsyncLiveStream"),
        *("Chunk", "Info", "Options", "Outcome", "Reference", "Result", "Voice", "Word"),
        *("LegatoError", "AuthenticationError", "ConfigurationError", "InvalidRequestError", "NotFoundError"),
        *("OverloadedError", "SynthesisError", "TimedOutError", "UnavailableError"),
        *("AlreadyExistsError", "PermissionDeniedError"),
    }
    methods = {"synthesize", "live", "save", "info", "voices", "add_voice", "delete_voice", "close"}
    assert public(legato.Client) == methods
    assert public(legato.AudioStream) == {"read", "save", "cancel", "result", "words", "heard_text"}
    assert public(legato.LiveStream) - public(legato.AudioStream) == {
        "push",
        "flush",
        "interrupt",
        "end",
        "until_flushed",
        "dropped_chars",
    }


@pytest.mark.parametrize("name", ["Client", "AudioStream", "LiveStream"])
def test_the_async_classes_mirror_the_sync_ones(name):
    sync, aio = getattr(legato, name), getattr(legato, f"Async{name}")
    assert public(sync) == public(aio)
    for method in (public(sync) - {"result", "words", "dropped_chars"}) | {"__init__"}:
        ours, theirs = (inspect.signature(getattr(kind, method)).parameters for kind in (sync, aio))
        assert [(p.name, p.default) for p in ours.values()] == [(p.name, p.default) for p in theirs.values()]


def test_every_field_of_the_protocol_is_an_option():
    assert set(pb.SpeechOptions.DESCRIPTOR.fields_by_name) <= legato.Options.__optional_keys__


def test_importing_the_sdk_and_the_command_loads_nothing_heavy():
    check = (
        "import sys, legato.cli; print(*{'numpy', 'pydantic', 'rich', 'torch', 'yaml'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == ""
