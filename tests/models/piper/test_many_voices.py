"""Several voices in one server, through real sockets."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from legato import Client
from legato.audio.silence import LeadTrimmer
from legato.contract.talker import TalkRequest
from legato.process.supervisor import private_server
from tests.support.piper import decibels, decode, load_stages, talk

TEXT = "The boat leaves at noon."
STILL = {"noise_scale": 0, "noise_w": 0}


@pytest.mark.slow
def test_each_of_three_voices_gives_the_audio_that_it_gives_alone(medium, john, tmp_path):
    deploy = tmp_path / "voices.yaml"
    deploy.write_text("base_config: piper\nvoices: {john: en_US-john-medium, cori: en_GB-cori-high}\n")
    alone = {"en_US-ljspeech-medium": medium, "john": john, "cori": load_stages("en_GB-cori-high")}
    with (
        private_server(str(deploy)) as server,
        Client(server.grpc_address) as client,
        ThreadPoolExecutor(3) as pool,
    ):
        heard = list(
            pool.map(
                lambda name: client.synthesize(TEXT, voice=name, extra_params=STILL, whole_file=True).read(),
                alone,
            )
        )
    for stages, pcm in zip(alone.values(), heard, strict=True):
        expected = decode(stages.decoder, talk(stages.talker, TalkRequest(TEXT, seed=0, params=STILL))[0])
        trimmer = LeadTrimmer(stages.decoder.spec.sample_rate)
        trimmer.feed(np.rint(expected * 32767).astype("<i2").tobytes(), last=True)
        assert decibels(expected[trimmer.trimmed :], np.frombuffer(pcm, "<i2") / 32767) > 60
