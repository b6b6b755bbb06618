"""For every registered model, through the three services: the audio depends on the request alone."""

import functools
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from legato import Client, Outcome
from legato.deploy import load_plan
from legato.models.registry import PIPELINES
from tests.support.deployments import agreement_db, deploy_file, voice_clip
from tests.support.servers import wait_for
from tests.support.solo import load_models, speak_whole
from tests.support.tap import once, tapped

TEXT = "The small boat drifted slowly past the old harbour wall while the gulls kept circling over the nets."
AUDIO_S = 2.6
"""Segments are capped at this: over a long autoregressive run, rounding may pick another continuation."""
CHEAPER = {"indextts2": {"diffusion_steps": 3}}
QUICK = ("piper", "cosyvoice3")
MODELS = [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in PIPELINES]


@pytest.fixture(scope="module", params=MODELS)
def model(request, tiny_checkpoint, tmp_path_factory):
    pipeline = PIPELINES[request.param]
    source = str(tiny_checkpoint(pipeline.name)) if pipeline.random_checkpoint else pipeline.default_model
    keys = {"options": CHEAPER.get(pipeline.name)}
    deploy = deploy_file(tmp_path_factory.mktemp("deploy"), pipeline.name, **keys)
    with (
        tapped(pipeline.name, "--model", source, "--device", "cpu", **keys) as services,
        Client(services.gateway.grpc_address) as client,
        load_models(load_plan(str(deploy), model=source, device="cpu")) as (talker, decoder),
    ):
        spec = decoder.spec
        # Long enough that a take-over starts in mid-history, where a model's reach is finite.
        cap = max(round(AUDIO_S / spec.frame_s), (spec.reach or 0) + 8)

        def options(number):
            voice = {"ref_audio": voice_clip(number), "ref_text": "A voice."}
            return {
                "seed": number,
                "max_new_tokens": cap,
                **(voice if talker.capabilities.max_speaker_clips else {}),
            }

        yield SimpleNamespace(
            **vars(services),
            spec=spec,
            solo=functools.cache(lambda number: speak_whole(talker, decoder, TEXT, **options(number))),
            stream=lambda number, **more: client.synthesize(TEXT, split="none", **options(number), **more),
        )


@pytest.fixture(autouse=True)
def _fresh_taps(model):
    model.talker_tap.reset()
    model.code2wav_tap.reset()


def longest(model):
    return max(range(4), key=lambda number: len(model.solo(number)[0]))


@pytest.mark.parametrize("initial_chunk_frames", [None, 1, 4096])
def test_streamed_equals_unchunked(model, initial_chunk_frames):
    number = longest(model)
    pcm = model.stream(number, initial_chunk_frames=initial_chunk_frames).read()
    assert agreement_db(pcm, model.solo(number)[1]) >= 60
    whole = initial_chunk_frames == 4096 or model.spec.whole_segments
    assert (len(model.code2wav_tap.sent("chunk")) == 1) == whole


def test_eight_staggered_streams_with_different_voices_each_equal_their_solo_run(model):
    def speak(number):
        # Listeners are admitted as this machine's speed allows. Whole files are sure to share steps.
        return model.stream(number, initial_chunk_frames=1 + 3 * number, whole_file=number >= 3).read()

    def files_open():
        return sum(opening.offline for opening in model.talker_tap.sent("open")) == 5

    def start_in_quick_succession(response):
        if response.HasField("opened"):
            wait_for(files_open, "the files to open", 300)

    model.talker_tap.on_response = start_in_quick_succession
    expected = [model.solo(number)[1] for number in range(8)]
    before = model.talker.metrics()
    with ThreadPoolExecutor(8) as threads:
        heard = list(threads.map(speak, range(8)))
    assert min(map(agreement_db, heard, expected)) >= 60
    assert len(set(heard)) == 8
    after = model.talker.metrics()
    steps, rows = (
        after(name) - before(name)
        for name in ("legato_stage_batch_rows_count", "legato_stage_batch_rows_sum")
    )
    # A talker that makes a segment in one go may fill a step with it.
    assert rows > steps or model.spec.whole_segments, "no step held two streams"


def test_a_lost_talker_is_replaced_in_mid_word(model):
    number = longest(model)
    _, expected = model.solo(number)
    offset = (
        0 if model.spec.whole_segments else 1
    )  # all frames, or all but the first chunk's, may come at once
    model.talker_tap.on_response = cut = once(
        lambda response: response.HasField("spoken") and response.spoken.frame_offset >= offset
    )
    assert agreement_db(model.stream(number).read(), expected) >= 60
    assert cut.fired
    assert model.talker_tap.sent("talk")[-1].resume.ByteSize() > 0 or not offset


def test_a_lost_code2wav_is_replaced_in_mid_word(model):
    number = longest(model)
    frames, expected = model.solo(number)

    def in_the_last_chunk(response):
        return response.decoded.chunk_done and model.code2wav_tap.sent("chunk")[-1].last

    model.code2wav_tap.on_response = cut = once(in_the_last_chunk)
    pcm = model.stream(number, initial_chunk_frames=len(frames) - model.spec.lookahead - 2).read()
    assert agreement_db(pcm, expected) >= 60
    assert cut.fired
    assert model.code2wav_tap.sent("chunk")[-1].sample_offset > 0 or model.spec.whole_segments


def test_a_cancel_frees_both_stages_and_leaves_the_next_stream_intact(model):
    with model.stream(0) as audio:
        next(iter(audio))
    for stage in (model.talker, model.code2wav):
        wait_for(lambda stage=stage: stage.metrics()("legato_stage_streams") == 0, "the stream to close")
    audio = model.stream(1)
    assert agreement_db(audio.read(), model.solo(1)[1]) >= 60
    assert audio.result.outcome in (Outcome.COMPLETE, Outcome.CAPPED)
