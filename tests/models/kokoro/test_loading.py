"""A damaged or missing file is named when a stage loads."""

import numpy as np
import onnx
import pytest

from legato.contract.settings import StageSettings
from legato.errors import ConfigurationError
from legato.models.kokoro import GRAPH, SYMBOLS, decoder, talker
from legato.models.kokoro.onnx_file import OnnxFile
from legato.models.kokoro.phonemes import Phonemiser
from legato.models.kokoro.voices import Voices, find_voices, list_voices


@pytest.fixture
def copy(folder, tmp_path):
    """A checkpoint with one voice, as links."""
    for name in (GRAPH, SYMBOLS, "voices/af_sky.bin"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).symlink_to(folder / name)
    return tmp_path


def replace(path, content):
    path.unlink()
    path.write_bytes(content)


def graph_of(**tensors):
    initializers = [onnx.numpy_helper.from_array(array, name) for name, array in tensors.items()]
    return onnx.helper.make_model(onnx.helper.make_graph([], "", [], [], initializers)).SerializeToString()


@pytest.mark.parametrize("name", [GRAPH, SYMBOLS, "voices/af_sky.bin"])
def test_a_missing_file(copy, name):
    (copy / name).unlink()
    with pytest.raises(ConfigurationError, match=f"lacks {name[:7]}"):
        talker.load(StageSettings("kokoro", str(copy)))


@pytest.mark.parametrize("stage", [talker, decoder])
@pytest.mark.parametrize("fault", ["cut short", "empty", "text", "another model"])
def test_a_damaged_graph(copy, stage, fault):
    with (copy / GRAPH).open("rb") as file:
        contents = {"cut short": file.read(1 << 20), "empty": b"", "text": b"version https://git-lfs"}
    replace(copy / GRAPH, contents.get(fault, graph_of(weight=np.ones(3, np.float32))))
    with pytest.raises(ConfigurationError, match=r"cannot load .*model\.onnx as Kokoro"):
        stage.load(StageSettings("kokoro", str(copy)))


def test_a_tensor_is_read_as_it_was_written_unless_it_is_unusable(tmp_path):
    good = np.arange(6, dtype=np.float32).reshape(2, 3)
    (tmp_path / "graph").write_bytes(graph_of(half=good.astype(np.float16), good=good, bad=good + np.nan))
    file = OnnxFile(tmp_path / "graph")
    assert np.array_equal(file.tensor("good"), good)
    for name, fault in (("half", "not float32"), ("bad", "not finite")):
        with pytest.raises(ValueError, match=fault):
            file.tensor(name)


@pytest.mark.parametrize("content", [b"", b"1234", b"\xff" * 510 * 256 * 4], ids=["empty", "short", "nan"])
def test_a_damaged_voice(copy, content):
    replace(copy / "voices/af_sky.bin", content)
    with pytest.raises(ConfigurationError, match=r"af_sky\.bin is damaged"):
        Voices(find_voices(copy))


@pytest.mark.parametrize("content", [b"{", b"{}", b'{"model": {"vocab": {"a": 1}}}'])
def test_damaged_symbols(copy, content):
    replace(copy / SYMBOLS, content)
    with pytest.raises(ConfigurationError, match=r"tokenizer\.json"):
        Phonemiser(copy / SYMBOLS)


def test_only_voices_that_can_be_spoken_are_listed(copy):
    for name in ("af", "jf_alpha"):
        (copy / f"voices/{name}.bin").touch()
    assert list_voices(str(copy)) == ["af_sky"]
    (copy / "voices/af_sky.bin").unlink()
    with pytest.raises(ConfigurationError, match="holds no voice"):
        list_voices(str(copy))
