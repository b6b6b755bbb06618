"""Drives Piper's two models as the stages would, and runs a voice's own ONNX graph beside them."""

import json
import warnings
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime

from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.frames import Frames
from legato.contract.settings import StageSettings
from legato.models.piper import decoder as piper_decoder
from legato.models.piper import talker as piper_talker
from legato.models.piper.voice import find_voice
from tests.support import talking

SPEAKERS = {"ada": 0, "bo": 1, "cy": 2}


def load_stages(model, calibrated=True, **options):
    settings = StageSettings("piper", str(model), options=options)
    return SimpleNamespace(
        talker=piper_talker.load(settings if calibrated else replace(settings, options={"gain": 1})),
        decoder=piper_decoder.load(settings),
        path=find_voice(str(model)).model,
    )


def talk(talker, request, frames_a_step=50):
    return talking.talk(talker, [request], credit=frames_a_step)[0]


def decode(decoder, frames, cuts=(), **request):
    """Feeds `frames` cut at `cuts`. A cut at the very end sends the end mark on its own."""
    slot, pieces = decoder.open(DecodeRequest(0, **request)), []
    bounds = [0, *cuts, len(frames)]
    for index in range(1, len(bounds)):
        last = index == len(bounds) - 1
        (decoded,) = decoder.decode([Feed(slot, frames[bounds[index - 1] : bounds[index]], last)])
        assert decoded.finished == last
        pieces.append(decoded.samples)
    decoder.close(slot)
    return np.concatenate(pieces)


def unlevelled(stages, frames, cuts=(), **request):
    """The model's own audio, as with `gain: 1`."""
    plain = frames.latents.copy()
    plain[:, -1] = 0.5  # clear of the guard on peaks
    return 2 * decode(stages.decoder, Frames.of_latents(plain), cuts, **request)


def decibels(expected, actual):
    assert expected.shape == actual.shape
    assert expected.any()
    error = np.square(expected - actual, dtype=np.float64).sum()
    return 10 * np.log10(np.square(expected, dtype=np.float64).sum() / max(error, 1e-30))


def uncut(path, ids, scales, speaker=None, noise=None):
    """The voice's own graph. `noise`, as ([ids, 2], [frames, width]), stands in for its two random nodes."""
    model = onnx.load(path)
    feed = {"input": ids[None], "input_lengths": np.array([len(ids)]), "scales": np.float32(scales)}
    if speaker is not None:
        feed["sid"] = np.array([speaker])
    if noise is not None:
        random_nodes = [node for node in model.graph.node if node.op_type.startswith("RandomNormal")]
        for node, draw in zip(random_nodes, noise, strict=True):
            model.graph.node.remove(node)
            model.graph.input.append(onnx.helper.make_tensor_value_info(node.output[0], 1, None))
            feed[node.output[0]] = np.ascontiguousarray(draw.T[None])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)[0].ravel()


def export_tiny_voice(folder):
    """Three speakers at 16 kHz with random weights, from Piper's own training code and as it exports them."""
    import torch
    from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
    from piper.train.vits.models import SynthesizerTrn

    path = folder / "tiny.onnx"
    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = SynthesizerTrn(
            n_vocab=256,
            spec_channels=8,
            segment_size=8,
            inter_channels=16,
            hidden_channels=24,
            filter_channels=32,
            n_heads=2,
            n_layers=2,
            kernel_size=3,
            p_dropout=0.0,
            resblock="2",
            resblock_kernel_sizes=(3, 5, 7),
            resblock_dilation_sizes=((1, 2), (2, 6), (3, 12)),
            upsample_rates=(8, 8, 4),
            upsample_initial_channel=32,
            upsample_kernel_sizes=(16, 16, 8),
            n_speakers=len(SPEAKERS),
            gin_channels=8,
        ).eval()
        model.dec.remove_weight_norm()
        for parameter in model.parameters():  # several layers start at zero, and would prove nothing
            parameter += 0.05 * torch.randn_like(parameter)
        model.forward = lambda ids, lengths, scales, sid: model.infer(ids, lengths, sid, *scales.unbind())[0]
        torch.onnx.export(
            model,
            (torch.ones(1, 50, dtype=torch.long), torch.tensor([50]), torch.ones(3), torch.tensor([0])),
            path,
            dynamo=False,
            opset_version=15,
            input_names=["input", "input_lengths", "scales", "sid"],
            output_names=["output"],
            dynamic_axes={"input": {1: "phonemes"}, "output": {2: "time"}},
        )
    description = {
        "audio": {"sample_rate": 16_000},
        "espeak": {"voice": "en-us"},
        "inference": {"length_scale": 1.2},
        "num_symbols": 256,
        "num_speakers": len(SPEAKERS),
        "speaker_id_map": SPEAKERS,
        "phoneme_id_map": DEFAULT_PHONEME_ID_MAP,
    }
    (folder / "tiny.onnx.json").write_text(json.dumps(description))
    return path
