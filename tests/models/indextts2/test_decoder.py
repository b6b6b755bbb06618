"""Code2wav at the model interface: what its audio may and may not depend on."""

import numpy as np
import pytest
import torch

from legato.contract.decoder import DecodeRequest, Feed
from legato.contract.frames import Frames
from legato.errors import ConfigurationError, InvalidRequestError
from legato.models.indextts2.bigvgan import BigVgan
from legato.models.indextts2.decoder import precision
from legato.models.indextts2.dit import Dit
from legato.models.indextts2.flow_shapes import Shape, choose_shapes, padded
from legato.models.indextts2.windows import WindowPlan, mel_frames
from legato.nn.device import Placement
from tests.support.decoding import decibels
from tests.support.graphs import imitated_graphs
from tests.support.indextts2 import decode_alone, decode_together, random_frames, random_voice

VOICE = random_voice()
MODES = pytest.mark.parametrize("streaming", [True, False], ids=["streamed", "whole"])
# Voices and lengths differ, some by little enough to share a padded batch.
SEGMENTS = [
    (random_voice(60 + 7 * n, n), random_frames(count, n), n) for n, count in enumerate([90, 75, 3, 140])
]


@pytest.fixture(scope="module")
def decoders(tiny):
    return {streaming: tiny.decoder(streaming=streaming) for streaming in (True, False)}


@pytest.fixture
def shapes(monkeypatch):
    """The (rows, frames) of each pass through the DiT, guidance apart, and through BigVGAN."""
    seen = {Dit: [], BigVgan: []}
    dit, bigvgan = Dit.forward, BigVgan.forward

    def spy_on_dit(self, noisy, condition, *rest):
        seen[Dit].append((len(condition) // 2, condition.shape[1]))
        return dit(self, noisy, condition, *rest)

    def spy_on_bigvgan(self, mel, *frames):
        seen[BigVgan].append(tuple(mel.shape[:2]))
        return bigvgan(self, mel, *frames)

    monkeypatch.setattr(Dit, "forward", spy_on_dit)
    monkeypatch.setattr(BigVgan, "forward", spy_on_bigvgan)
    return seen


@MODES
def test_audio_does_not_depend_on_how_frames_arrive(decoders, streaming):
    frames = random_frames(130)
    at_once = decode_alone(decoders[streaming], VOICE, frames)
    for chunk in (1, 4, 15, 25):
        assert np.array_equal(decode_alone(decoders[streaming], VOICE, frames, chunk=chunk), at_once)


def test_segments_that_end_around_a_window_s_edge_are_heard_once_and_as_long_as_in_whole_mode(decoders):
    edge = 25 + decoders[True].spec.lookahead
    for count in (0, 1, 24, 25, edge - 1, edge, edge + 1, edge + 35):
        frames = random_frames(count)
        streamed = decode_alone(decoders[True], VOICE, frames)
        assert len(streamed) == len(decode_alone(decoders[False], VOICE, frames)) == mel_frames(count) * 256
        assert np.array_equal(decode_alone(decoders[True], VOICE, frames, chunk=1), streamed)


@MODES
@pytest.mark.parametrize("stagger", [0, 2])
def test_batched_equals_solo(tiny, decoders, shapes, streaming, stagger):
    sliced = tiny.decoder(streaming=streaming, max_num_batched_tokens=1)
    together = decode_together(sliced, SEGMENTS, chunk=1000 if stagger else 20, stagger=stagger)
    assert max(rows for rows, _ in shapes[Dit]) > 1
    for samples, segment in zip(together, SEGMENTS, strict=True):
        assert decibels(samples, decode_alone(decoders[streaming], *segment)) > 80


@MODES
def test_graphs_and_their_padding_change_nothing(tiny, decoders, shapes, streaming):
    options = {"s2mel_vocoder_capture_sizes": [64, 128], "s2mel_dit_cuda_graph_max_graphs": 6}
    with imitated_graphs():
        graphed = tiny.decoder(options, streaming=streaming, max_num_seqs=2)
        assert {(1, 64), (2, 64), (1, 128)} <= set(shapes[BigVgan])
        assert len(shapes[Dit]) == 6
        for seen in shapes.values():
            seen.clear()
        together = decode_together(graphed, SEGMENTS)
    assert shapes == {Dit: [], BigVgan: []}, "every pass is a replay"
    for samples, segment in zip(together, SEGMENTS, strict=True):
        assert decibels(samples, decode_alone(decoders[streaming], *segment)) > 80


@pytest.mark.parametrize(
    ("options", "enforce_eager", "flow_graphs", "vocoder_graphs"),
    [
        ({}, True, 0, False),
        ({"s2mel_dit_cuda_graph": False}, False, 0, True),
        ({"s2mel_vocoder_cuda_graph": True}, True, 0, True),
        ({"s2mel_dit_cuda_graph": True, "s2mel_dit_cuda_graph_max_graphs": 1}, True, 1, False),
    ],
)
def test_graph_switches(tiny, shapes, options, enforce_eager, flow_graphs, vocoder_graphs):
    with imitated_graphs():
        decoder = tiny.decoder(options, enforce_eager=enforce_eager, streaming=False, max_num_seqs=1)
        assert bool(shapes[BigVgan]) == vocoder_graphs
        assert len(shapes[Dit]) == flow_graphs
        decode_alone(decoder, VOICE, random_frames(10))
    assert (len(shapes[Dit]) == flow_graphs) == bool(flow_graphs)


def test_a_batch_that_no_graph_holds_runs_as_it_is_and_is_never_captured(tiny, decoders, shapes):
    voice, frames = random_voice(1300), random_frames(5)
    with imitated_graphs():
        decoder = tiny.decoder(
            {"s2mel_dit_cuda_graph_max_graphs": 1, "s2mel_vocoder_cuda_graph": False}, max_num_seqs=2
        )
        ((_, captured),) = shapes[Dit]
        assert captured < 1300
        samples = decode_alone(decoder, voice, frames)
    assert shapes[Dit][1:] == [(1, 1308)] * 3
    assert decibels(samples, decode_alone(decoders[True], voice, frames)) > 80


def test_the_default_graphs_hold_every_streamed_window_of_any_voice_with_little_padding():
    plan = WindowPlan((25, 35, 50, 75, 110, 150), vocoder_reach=38)
    graphs = choose_shapes(96, 16, plan.most_new_frames, reach=16)
    assert len(set(graphs)) == 96
    for voice in range(258, 1293, 47):
        for new in (98, 77, 146, 275):
            batch = Shape(1, voice + 43 + new, new)
            assert padded(batch, graphs) in graphs
            assert padded(batch, graphs).work < 1.4 * batch.work


@pytest.mark.parametrize(
    ("device", "stage", "switch", "expected"),
    [
        ("cpu", torch.float32, True, torch.float32),
        ("cuda", torch.float32, True, torch.bfloat16),
        ("cuda", torch.bfloat16, False, torch.float32),
        ("cuda", torch.float16, None, torch.float16),
    ],
)
def test_bf16_switches(device, stage, switch, expected):
    assert precision(Placement(torch.device(device), stage, 0), switch) == expected


def test_half_precision_is_bfloat16_for_the_flow_and_float16_for_the_vocoder(tiny, decoders, monkeypatch):
    monkeypatch.setattr("legato.models.indextts2.decoder.precision", lambda *_: torch.bfloat16)
    frames = random_frames(10)
    half, whole = (decode_alone(decoder, VOICE, frames) for decoder in (tiny.decoder(), decoders[True]))
    assert 25 < decibels(half, whole) < 70


def test_seed_voice_codes_latents_and_flow_options_all_matter(tiny, decoders):
    frames, other, decoder = random_frames(70), random_frames(70, seed=1), decoders[True]
    usual = decode_alone(decoder, VOICE, frames)
    options = {"diffusion_steps": 4, "inference_cfg_rate": 0.0, "s2mel_stream_context_codes": 10}
    variants = [
        decode_alone(decoder, VOICE, frames, seed=2**63 - 1),
        decode_alone(decoder, random_voice(seed=1), frames),
        decode_alone(decoder, VOICE, Frames(other.tokens, frames.latents)),
        decode_alone(decoder, VOICE, Frames(frames.tokens, other.latents)),
        *(decode_alone(tiny.decoder({key: value}), VOICE, frames) for key, value in options.items()),
    ]
    assert all(decibels(variant, usual) < 60 for variant in variants)


def test_wanted_is_exactly_what_releases_the_planned_chunks(tiny):
    decoder = tiny.decoder({"s2mel_stream_chunk_codes": [25, 50]})
    slot, asked, heard = decoder.open(DecodeRequest(1, VOICE)), [], []
    for _ in range(3):
        asked.append(decoder.wanted(slot))
        assert len(decoder.decode([Feed(slot, random_frames(asked[-1] - 1))])[0].samples) == 0
        heard.append(len(decoder.decode([Feed(slot, random_frames(1))])[0].samples) // 256)
    assert (asked, heard) == ([25 + decoder.spec.lookahead, 50, 50], [43, 86, 86])


def test_the_vocoder_s_graphs_fit_the_planned_windows():
    plan = WindowPlan((25, 35, 50), vocoder_reach=38)
    assert (plan.lookahead, plan.vocoder_spans()) == (32, [81, 60 + 76, 86 + 76])


def test_a_long_segment_is_cut_into_short_calls(tiny, shapes):
    decoder = tiny.decoder(
        {"s2mel_vocoder_capture_sizes": [128]}, streaming=False, max_num_batched_tokens=600
    )
    slot, frames = decoder.open(DecodeRequest(1, VOICE)), random_frames(250)
    assert len(decoder.decode([Feed(slot, frames)])[0].samples) == 0
    assert decoder.wanted(slot) > 0
    calls = 1
    while not decoder.decode([Feed(slot, frames[:0], last=True)])[0].finished:
        assert decoder.wanted(slot) == 0
        assert len(shapes[Dit]) <= calls
        calls += 1
    assert (calls, len(shapes[Dit])) == (6, 3)
    assert max(size for _, size in shapes[BigVgan]) == 128


def test_a_step_across_a_seam_is_no_larger_than_the_steps_around_it(small):
    decoder = small.decoder({"s2mel_stream_chunk_codes": [25]})
    samples = decode_alone(decoder, VOICE, random_frames(140))
    steps = np.abs(np.diff(samples))
    for frame in (43, 86, 129, 172, 81, 124, 167, 210):  # where chunks of audio meet, and where mel does
        seam = frame * 256 - 1
        assert steps[seam] <= np.delete(steps[seam - 256 : seam + 257], 256).max()


def test_one_stream_s_bad_frames_spoil_only_that_stream(decoders):
    decoder, frames = decoders[False], random_frames(20)
    slots = [decoder.open(DecodeRequest(1, VOICE)) for _ in range(2)]
    poisoned = Frames(frames.tokens, np.full_like(frames.latents, np.nan))
    bad, good = decoder.decode([Feed(slots[0], poisoned, True), Feed(slots[1], frames, True)])
    assert np.isnan(bad.samples).any()
    assert decibels(good.samples, decode_alone(decoder, VOICE, frames)) > 80


def test_a_voice_is_required(decoders):
    with pytest.raises(InvalidRequestError, match="reference audio"):
        decoders[True].open(DecodeRequest(1))


@pytest.mark.parametrize("key", ["s2mel_stream_chunk_codes", "s2mel_vocoder_capture_sizes"])
@pytest.mark.parametrize("sizes", [[], [0], ["many"], [25.5]])
def test_bad_sizes_are_refused_by_name(tiny, key, sizes):
    with pytest.raises(ConfigurationError, match=key):
        tiny.decoder({key: sizes})


def test_vocoder_windows_too_short_to_make_progress_are_refused(small):
    with pytest.raises(ConfigurationError, match="above 76"):
        small.decoder({"s2mel_vocoder_capture_sizes": [76]})
