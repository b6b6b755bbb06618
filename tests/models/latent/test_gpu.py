"""The CUDA paths against the CPU's, which the other tests hold to the references."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from legato.contract.pipeline import resolve
from legato.contract.talker import Finish, TalkRequest
from legato.models.ming.config import Config
from legato.models.ming.experts import Experts, has_grouped_kernel
from legato.models.registry import PIPELINES
from legato.synthetic.ming import config_json
from tests.support.latent import (
    SENTENCE,
    assert_close,
    load_decoder,
    load_talker,
    mixed_requests,
    play,
    play_together,
    random_frames,
)
from tests.support.talking import talk, talk_alone

pytestmark = pytest.mark.gpu
ON_GPU = {"device": "cuda:0", "max_num_seqs": 4, "max_model_len": 512}


@pytest.mark.parametrize("eager", [False, True])
def test_talker_in_float32(pipeline, folder, talker, eager):
    on_gpu = load_talker(pipeline, folder, dtype="float32", enforce_eager=eager, **ON_GPU)
    requests = mixed_requests(talker, pipeline)
    for (frames, _), request in zip(talk(on_gpu, requests, stagger=2), requests, strict=True):
        assert_close(frames.latents, talk_alone(talker, request).latents, tolerance=1e-3)


def test_talker_in_bfloat16_with_its_own_voices(pipeline, folder, talker):
    on_gpu = load_talker(pipeline, folder, dtype="bfloat16", **ON_GPU)
    results = talk(on_gpu, mixed_requests(on_gpu, pipeline), stagger=2)
    for (frames, finish), request in zip(results, mixed_requests(talker, pipeline), strict=True):
        expected = talk_alone(talker, replace(request, max_frames=1)).latents[0]
        assert finish is Finish.STOPPED
        assert np.corrcoef(frames.latents[0], expected)[0, 1] > 0.9


@pytest.mark.parametrize("eager", [False, True])
@pytest.mark.parametrize(("dtype", "least_db"), [("float32", 45), ("bfloat16", 20)])
def test_decoder(pipeline, folder, decoder, dtype, least_db, eager):
    on_gpu = load_decoder(pipeline, folder, dtype=dtype, enforce_eager=eager, **ON_GPU)
    segments = [random_frames(decoder, length, seed=length) for length in (9, 3, 20)]
    for audio, segment in zip(play_together(on_gpu, segments, [1, 1, 17]), segments, strict=True):
        expected = play(decoder, segment)
        assert np.linalg.norm(audio - expected) < np.linalg.norm(expected) * 10 ** (-least_db / 20)


@pytest.mark.parametrize("tokens", [1, 8, 200])
def test_full_size_experts_are_grouped_without_waiting_for_the_host(tokens):
    if not has_grouped_kernel(torch.device("cuda:0"), torch.bfloat16):
        pytest.skip("this GPU runs every expert")
    llm = Config.model_validate(config_json(moe=True, full=True)).llm_config
    with torch.device("cuda:0"), torch.no_grad():
        grouped, plain = (Experts(llm, flag).bfloat16() for flag in (True, False))
        for weight in grouped.parameters():
            weight.normal_(std=weight.shape[-1] ** -0.5)
        plain.load_state_dict(grouped.state_dict())
        x = torch.randn(1, tokens, llm.hidden_size, dtype=torch.bfloat16)
        torch.cuda.set_sync_debug_mode("error")
        try:
            ours = grouped(x)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        torch.testing.assert_close(ours, plain(x), atol=0.05, rtol=0.02)


@pytest.mark.timeout(3600)
def test_full_size(pipeline, tmp_path):
    needed_gib = 45 if pipeline == "ming_tts_moe" else 12
    if torch.cuda.get_device_properties(0).total_memory < needed_gib * 2**30:
        pytest.skip(f"needs a GPU of {needed_gib} GiB")
    resolve(PIPELINES[pipeline].random_checkpoint)(tmp_path, True)
    talker = load_talker(pipeline, tmp_path, memory_fraction=0.85, **ON_GPU)
    decoder = load_decoder(pipeline, tmp_path, **ON_GPU)
    for weights in tmp_path.glob("*.safetensors"):
        weights.unlink()
    results = talk(talker, [*mixed_requests(talker, pipeline), TalkRequest(SENTENCE, 4)], stagger=1)
    assert [finish for _, finish in results] == [Finish.STOPPED] * 4
    segments = [frames for frames, _ in results]
    for audio, frames in zip(play_together(decoder, segments, [1, 2, 3, 25]), segments, strict=True):
        assert len(audio) == len(frames) * decoder.spec.samples_per_frame
        assert audio.std() > 1e-3
