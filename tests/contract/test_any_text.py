"""Whatever a client writes as text, transcript or instructions, it gets speech or a 400."""

import base64
import contextlib

import httpx
import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from legato.contract.pipeline import resolve
from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import Voice, VoiceSource
from legato.errors import InvalidRequestError
from legato.models.registry import PIPELINES
from tests.support.deployments import agreement_db, serve_pipeline, voice_clip
from tests.support.kokoro import kokoro_folder
from tests.support.latent import clip
from tests.support.model_inputs import requests

# Random characters alone would seldom reach a number grammar or a model's markup.
PIECES = """
    0 7 42 2¼ ３ ٣ ² $ % - . , : / " \\ [ ] { } < > ( ) （ ） 。 … · 你好 後 です 한 😀 the XUAN4
    [2] [sigh] [AH0] {ni3} <laughter> <|endofprompt|> <audio> speaker_1: speaker_9: [[ ]] {"BGM":{}} {"情感":"
"""
FRAGMENTS = [*PIECES.split(), " ", "\n", "\0", "\u0301", "\ue000", "You are a helpful assistant."]
TEXT = st.lists(st.sampled_from(FRAGMENTS) | st.characters(codec="utf-8"), max_size=16).map("".join)
OPTIONAL = st.just("") | TEXT
REQUESTS = {
    "text": TEXT,
    "transcript": OPTIONAL,
    "instructions": OPTIONAL,
    "verbatim": st.booleans(),
    "language": st.sampled_from(["", "", "en", "zh", "ja"]),
}
LARGE = [
    name
    for name, pipeline in PIPELINES.items()
    if not pipeline.defaults_to_cpu and pipeline.talker.startswith("legato.models.")
]
"""The bundled GPU models, which all clone voices and have tiny checkpoints."""


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
    )


@pytest.mark.parametrize("name", [name for name in LARGE if name != "ming_tts_moe"])
def test_a_talker_makes_a_prompt_or_refuses(name, tiny_checkpoint):
    talker = resolve(PIPELINES[name].talker)(StageSettings(name, str(tiny_checkpoint(name))))
    arrays, made = talker.prepare_voice(VoiceSource([clip(0.5, transcript="Words.")])).talker, []

    @seeded(150)
    @given(**REQUESTS)
    def check(text, transcript, **fields):
        # Every model keeps a transcript so. Preparing the clip again would take most of the time.
        voice = Voice(arrays={**arrays, "transcript": np.frombuffer(transcript.encode(), np.uint8)})
        unread = TalkRequest(text, 0, voice, **fields)
        for request in (unread, *requests(talker.capabilities, text, voice=voice, **fields)):
            with contextlib.suppress(InvalidRequestError):
                made.append(talker.prompt(request))

    check()
    assert len(made) > 50


@pytest.fixture(scope="module")
def name(request):
    return request.param


@pytest.fixture(scope="module")
def speak(name, tiny_checkpoint):
    flags = ("--model", tiny_checkpoint(name), "--device", "cpu") if PIPELINES[name].random_checkpoint else ()
    flags = ("--model", kokoro_folder()) if name == "kokoro" else flags
    options = {"diffusion_steps": 1} if name == "indextts2" else None
    audio = "data:audio/wav;base64," + base64.b64encode(voice_clip(0, seconds=0.6)).decode()

    def speak(text, transcript="", **fields):
        body = {"input": text, "max_new_tokens": 2, "response_format": "pcm", "seed": 0, **fields}
        body |= {"ref_audio": audio, "ref_text": transcript} if name in LARGE else {}
        return httpx.post(f"{server.http_url}/v1/audio/speech", json=body, timeout=200)

    with serve_pipeline(name, *flags, options=options) as server:
        yield speak


@pytest.mark.slow
@pytest.mark.parametrize("name", PIPELINES, indirect=True)
def test_a_server_speaks_or_answers_400(name, speak):
    statuses = []

    @seeded(20)
    @example("Pour in 2¼ cups.", "Read the [2] note.", "", False, "")
    @given(**REQUESTS)
    def check(text, transcript, instructions, verbatim, language):
        response = speak(
            text, transcript, instructions=instructions, verbatim=verbatim, language=language or None
        )
        assert response.status_code == 400 or (response.status_code == 200 and response.content)
        statuses.append(response.status_code)

    check()
    assert statuses.count(200) > 3


@pytest.mark.slow
@pytest.mark.parametrize("name", PIPELINES, indirect=True)
def test_verbatim_and_language_reach_the_models_own_front_end(name, speak):
    if name not in ("voxcpm2", "cosyvoice3", "indextts2"):
        pytest.skip("its front end reads no numbers")

    def audio(text, **fields):
        return speak(text, max_new_tokens=20, **fields).raise_for_status().content

    read = audio("九千八百七十六。")
    assert agreement_db(audio("9876。", language="zh"), read) >= 60  # rounding follows the load
    unread = audio("9876。", language="zh", verbatim=True)
    assert len(unread) != len(read) or agreement_db(unread, read) < 60
