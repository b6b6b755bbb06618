"""Each decoder gives the same audio on both kernel paths, for ragged rows that are padded to a graph."""

import pytest

from legato.contract.settings import StageSettings
from legato.models.cosyvoice3 import decoder as cosyvoice3_decoder
from legato.models.indextts2 import decoder as indextts2_decoder
from tests.support import cosyvoice3, indextts2, latent
from tests.support.decoding import decibels
from tests.support.graphs import imitated_graphs
from tests.support.kernels import Launches

pytestmark = pytest.mark.kernels


def play_cosyvoice3(folder, kernels):
    settings = StageSettings(
        "cosyvoice3", str(folder), max_num_seqs=2, kernels=kernels, kv_cache_memory_bytes=16 << 20
    )
    jobs = [(cosyvoice3.random_voice(10 + n, n), cosyvoice3.random_tokens(19 - 9 * n, n), 25) for n in (0, 1)]
    return cosyvoice3.decode_together(cosyvoice3_decoder.load(settings), jobs)


def play_indextts2(folder, kernels):
    options = {
        "diffusion_steps": 2,
        "s2mel_vocoder_capture_sizes": [32],
        "s2mel_dit_cuda_graph_max_graphs": 1,
    }
    settings = StageSettings("indextts2", str(folder), max_num_seqs=2, kernels=kernels, options=options)
    with imitated_graphs():
        decoder = indextts2_decoder.load(settings)
    segments = [(indextts2.random_voice(40 + n, n), indextts2.random_frames(9 + 5 * n, n), n) for n in (0, 1)]
    return indextts2.decode_together(decoder, segments)


def play_latent(pipeline):
    def play(folder, kernels):
        decoder = latent.load_decoder(pipeline, folder, kernels=kernels)
        return latent.play_together(decoder, [latent.random_frames(decoder, n, n) for n in (2, 1)], [1, 1])

    return play


@pytest.mark.parametrize(
    ("pipeline", "play", "modules"),
    [
        ("cosyvoice3", play_cosyvoice3, {"snake", "block_store", "paged_attention", "norm"}),
        ("indextts2", play_indextts2, {"filtered_snake", "tanh_gate", "rope", "swiglu", "norm"}),
        ("voxcpm2", play_latent("voxcpm2"), {"snake"}),
        ("ming_tts", play_latent("ming_tts"), {"rope", "swiglu", "norm"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_triton_agrees_with_pytorch(tiny_checkpoint, pipeline, play, modules):
    folder = tiny_checkpoint(pipeline)
    with Launches() as launches:
        fused = play(folder, "triton")
    assert {launch.kernel.partition(".")[0] for launch in launches.seen} >= modules
    for ours, theirs in zip(fused, play(folder, "torch"), strict=True):
        assert decibels(ours, theirs) > 70
