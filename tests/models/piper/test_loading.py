import json
import shutil

import huggingface_hub
import numpy as np
import onnx
import pytest

from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.errors import ConfigurationError
from legato.models.piper import decoder, talker
from legato.models.piper.voice import find_voice
from tests.support.piper import decode, talk


@pytest.fixture
def copy(tiny_voice, tmp_path):
    return shutil.copytree(tiny_voice.parent, tmp_path / "voice") / tiny_voice.name


@pytest.fixture
def no_network(monkeypatch):
    download = huggingface_hub.snapshot_download

    def cached_only(*args, local_files_only=False, **kwargs):
        if not local_files_only:
            raise ConnectionError("the network is down")
        return download(*args, local_files_only=True, **kwargs)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", cached_only)


def load_both(path):
    settings = StageSettings("piper", str(path))
    return talker.load(settings), decoder.load(settings)


def edit_description(path, **changes):
    description = path.with_suffix(".onnx.json")
    description.write_text(json.dumps(json.loads(description.read_text()) | changes))


def test_a_voice_is_a_file_or_the_only_one_in_a_folder(copy):
    assert find_voice(str(copy)).model == find_voice(str(copy.parent)).model == copy
    copy.with_suffix(".onnx.json").rename(copy.with_name("config.json"))
    assert find_voice(str(copy)).config.sample_rate == 16_000
    shutil.copy(copy, copy.with_name("other.onnx"))
    with pytest.raises(ConfigurationError, match=r"several voices \(other.onnx, tiny.onnx\)"):
        find_voice(str(copy.parent))


def test_a_hub_repository_may_hold_one_voice(copy, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: str(copy.parent))
    assert find_voice("someone/their-voice").model == copy


@pytest.mark.parametrize("name", ["en_US-ljspeech-medium", "rhasspy/piper-voices"])
def test_a_cached_voice_needs_no_network(medium, no_network, name):
    assert find_voice(name).model == medium.path


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("en_US-nobody-medium", "Piper voice 'en_US-nobody-medium'.*the network is down"),
        ("ljspeech", "such as en_US-ljspeech-medium"),
        ("voices/gone.onnx", "is not a file"),
    ],
)
def test_a_missing_voice_is_named(no_network, name, message):
    with pytest.raises(ConfigurationError, match=message):
        find_voice(name)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.with_suffix(".onnx.json").unlink(), "needs tiny.onnx.json beside it"),
        (lambda path: path.with_suffix(".onnx.json").write_text("{}"), "does not describe a Piper voice"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "cannot read .* as an ONNX model"),
        (lambda path: path.write_bytes(b""), "is not a Piper voice"),
        (lambda path: edit_description(path, espeak={"voice": "no-such"}), "cannot phonemise"),
        (lambda path: edit_description(path, phoneme_id_map={"a": [999]}), "cannot phonemise"),
        (lambda path: edit_description(path, speaker_id_map={"dee": 3}), "does not belong"),
        (
            lambda path: edit_description(path, phoneme_id_map={key: [300] for key in "^_$"}),
            "does not belong",
        ),
    ],
)
def test_a_damaged_voice_is_refused_at_the_start(copy, damage, message):
    damage(copy)
    with pytest.raises(ConfigurationError, match=message):
        load_both(copy)


def test_a_layer_that_would_be_skipped_is_refused(copy):
    model = onnx.load(copy)
    model.graph.node.append(onnx.helper.make_node("Conv", ["x", "w", "flow.extra.bias"], ["y"]))
    onnx.save(model, copy)
    with pytest.raises(ConfigurationError, match=r"flow\.extra"):
        load_both(copy)


def test_the_names_of_nodes_and_their_outputs_do_not_matter(tiny, copy):
    model = onnx.load(copy)
    for number, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}_{number}"
        for names in (node.input, node.output):
            names[:] = [name.encode().hex() if name.startswith("/") else name for name in names]
    onnx.save(model, copy)
    renamed_talker, renamed_decoder = load_both(copy)
    request = TalkRequest("Hello.", seed=1)
    expected = decode(tiny.decoder, talk(tiny.talker, request)[0])
    assert np.array_equal(expected, decode(renamed_decoder, talk(renamed_talker, request)[0]))
