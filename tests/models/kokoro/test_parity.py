"""Legato's kernels beside the checkpoint's own ONNX graph."""

import numpy as np

from legato.contract.talker import TalkRequest
from legato.contract.voices import Voice
from legato.cpu.cores import shared_cores
from legato.cpu.program import finish
from legato.models.kokoro import spectra
from legato.models.kokoro.frames import FRAME_SAMPLES, PITCH
from tests.support.kokoro import OnnxGraph
from tests.support.piper import decibels


def test_a_segment_is_the_graphs_when_both_have_the_same_source(kokoro, folder):
    request = TalkRequest("Fetch six, please.", 0, Voice("bm_george"), speed=1.2)
    ((ids, style),) = kokoro.talker.prompt(request).passages()
    vocoder, cores = kokoro.decoder.vocoder, shared_cores()
    made = finish(kokoro.talker.predictor.predict(ids, style, request.speed, cores))
    pitch, noise = made.latents[:, PITCH].ravel(), spectra.source_noise(0, 0, len(made.latents))
    graph = OnnxGraph(folder)(ids, style, request.speed, spectra.analyse(vocoder.source(pitch, noise)))

    assert made.durations.tolist() == graph["durations"].tolist()
    assert decibels(graph["pitch"], pitch) > 80
    assert decibels(graph["audio"], finish(vocoder.vocode(made.latents, noise, cores))) > 45

    # The graph's own source has no noise, and sums its phase in float32.
    quiet = np.zeros(len(made.latents) * FRAME_SAMPLES, np.float32)
    assert decibels(graph["source"], vocoder.source(graph["pitch"], quiet)) > 40
    theirs, ours = (
        magnitudes * np.exp(1j * phases)
        for magnitudes, phases in (
            np.hsplit(s, 2) for s in (graph["source_spectrum"], spectra.analyse(graph["source"]))
        )
    )
    assert abs(theirs - ours).max() < 1e-4
