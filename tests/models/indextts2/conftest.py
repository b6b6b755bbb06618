from dataclasses import replace

import pytest
import torch

from legato.contract.settings import StageSettings
from legato.contract.voices import Voice, VoiceSource
from legato.models.indextts2 import decoder, files, talker
from legato.models.indextts2.config import FlowConfig, VocoderConfig
from legato.nn import weights
from legato.nn.weights import Weights
from legato.synthetic import indextts2 as synthetic
from tests.support.indextts2 import hum

# The tiny checkpoint is pared down for speed. This one has the release's structure: several heads, nested
# skips, the WaveNet's reach and every stage of the vocoder.
_FLOW = {
    "length_regulator": {"channels": 24},
    "DiT": {"hidden_dim": 16, "num_heads": 2, "depth": 5},
    "wavenet": {"hidden_dim": 16},
}
SMALL = replace(
    synthetic.TINY,
    config=synthetic.TINY.config.model_copy(update={"s2mel": FlowConfig.model_validate(_FLOW)}),
    vocoder=VocoderConfig(upsample_initial_channel=128),
)
_CAMPPLUS = {}


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(autouse=True)
def _campplus_read_once(monkeypatch):
    """It has no tiny size, and unpickling its 900 tensors is half of the time that a talker takes to load."""

    def read(path, plain=weights._read):
        if path.name != files.CAMPPLUS.weights:
            return plain(path)
        key = path.stat().st_ino, path.stat().st_mtime_ns
        return _CAMPPLUS.get(key) or _CAMPPLUS.setdefault(key, plain(path))

    monkeypatch.setattr(weights, "_read", read)


class Checkpoint:
    def __init__(self, folder, sizes):
        self.folder, self.config, self.vocoder = folder, sizes.config, sizes.vocoder

    def weights(self, file):
        return Weights.open(self.folder / file)

    def tensors(self, file):
        stored = self.weights(file)
        return {key: stored.take(key).clone() for key in stored.keys()}  # noqa: SIM118

    def decoder(self, options=(), **settings):
        options = {"diffusion_steps": 3, **dict(options)}
        return decoder.load(StageSettings("indextts2", str(self.folder), options=options, **settings))

    def talker(self, **settings):
        return talker.load(StageSettings("indextts2", str(self.folder), **settings))


@pytest.fixture(scope="session")
def tiny(tiny_checkpoint):
    return Checkpoint(tiny_checkpoint("indextts2"), synthetic.TINY)


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indextts2-small")
    synthetic.write_speech_models(folder, SMALL)
    return Checkpoint(folder, SMALL)


@pytest.fixture(scope="session")
def tiny_talker(tiny):
    return tiny.talker()


@pytest.fixture(scope="session")
def prepared(tiny_talker):
    return tiny_talker.prepare_voice(VoiceSource([hum(1.5), hum(1, pitch=230, role="emo_audio")]))


@pytest.fixture(scope="session")
def voice(prepared):
    """The talker's half, without the emotion clip."""
    return Voice(arrays={name: array for name, array in prepared.talker.items() if name != "emo_audio"})
