import json
import os
import shutil
import subprocess
import sys
import tarfile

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


def test_the_phoneme_type_may_be_the_name_of_the_enumerations_member(tiny, copy):
    edit_description(copy, phoneme_type="PhonemeType.ESPEAK")
    request = TalkRequest("Hello.", seed=1)
    assert np.array_equal(talk(tiny.talker, request)[0].latents, talk(load_both(copy)[0], request)[0].latents)


@pytest.mark.parametrize(("espeak", "language"), [("cmn", "zh"), ("cmn-latn-pinyin", "zh"), ("pt-br", "pt")])
def test_a_voice_declares_its_language_as_requests_name_it(copy, espeak, language):
    edit_description(copy, espeak={"voice": espeak})
    assert load_both(copy)[0].capabilities.language == language


@pytest.mark.parametrize(
    ("language", "espeak", "region"),
    [({"code": "en_US"}, "en", "US"), ("English", "en-gb-x-rp", "GB"), ({}, "en", "")],
)
def test_a_voice_declares_its_region(copy, language, espeak, region):
    edit_description(copy, language=language, espeak={"voice": espeak})
    assert load_both(copy)[0].capabilities.text.region == region


def test_a_pinyin_voice_says_what_to_install(copy, monkeypatch):
    edit_description(copy, phoneme_type="pinyin")
    monkeypatch.delitem(sys.modules, "piper.phonemize_chinese", raising=False)
    monkeypatch.setitem(sys.modules, "unicode_rbnf", None)
    with pytest.raises(ConfigurationError, match=r"'unicode_rbnf': pip install 'piper-tts\[zh\]'"):
        load_both(copy)


def test_a_pinyin_voice_downloads_into_the_cache_and_only_whole(copy, tmp_path, monkeypatch):
    edit_description(copy, phoneme_type="pinyin")
    archive, cache = tmp_path / "g2pw.tar.gz", tmp_path / "cache"
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(copy, "g2pw.onnx")
    whole = archive.read_bytes()
    monkeypatch.setattr("piper.phonemize_chinese.G2PW_URL", archive.as_uri())
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(cache))
    for content, kept in ((whole[: len(whole) // 2], 0), (whole, 1)):
        archive.write_bytes(content)
        with pytest.raises(ConfigurationError):  # the whole one is no phonemiser either
            load_both(copy)
        assert len(list(cache.rglob("g2pw.onnx"))) == kept


@pytest.mark.parametrize("module", ["legato.models.piper.talker", "legato.models.common.onnx_graph"])
def test_onnx_runtime_finds_its_telemetry_off_when_it_is_imported(module):
    watch = """
import os, sys
def watch(event, args):
    if event == "import" and args[0] == "onnxruntime":
        os._exit(0 if os.environ.get("ORT_DISABLE_TELEMETRY") == "1" else 1)
sys.addaudithook(watch)
__import__(sys.argv[1])
sys.exit("it was never imported")
"""
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([sys.executable, "-c", watch, module], env=environment, check=True)
