"""Built-in voices with languages of their own, and blends of them."""

from dataclasses import asdict

import pytest

from legato.contract.blends import parse_blend
from legato.contract.capabilities import Capabilities
from legato.errors import InvalidRequestError, NotFoundError
from legato.transport import wire
from legato.v1 import stages_pb2 as pb

MODEL = Capabilities(
    100,
    voices=("af_sky", "bf_emma", "ef_dora"),
    voice_languages={"af_sky": "en-US", "bf_emma": "en-GB", "ef_dora": "es"},
    refused_voices={"jf_alpha": "it speaks Japanese"},
    blends_voices=True,
)


def test_shares_are_weights_over_the_sum_of_their_sizes():
    assert parse_blend("a") == [("a", 1)]
    assert parse_blend(" a (3) + b") == [("a", 0.75), ("b", 0.25)]
    assert parse_blend("a(1.5)-b(.5)") == [("a", 0.75), ("b", -0.25)]


def test_a_blend_is_spelled_as_the_talker_knows_it_and_other_names_are_left_to_the_caller():
    assert MODEL.built_in_voice("AF_Sky(2)+bf_emma") == "af_sky(2)+bf_emma"
    assert MODEL.built_in_voice("af_sky(2)-bf_emma") == "af_sky(2)-bf_emma"
    for name in ("", "alloy", "my-voice", "0f0e8400-e29b-41d4-a716-446655440000"):
        assert MODEL.built_in_voice(name) is None
    assert Capabilities(100, voices=("a", "b")).built_in_voice("a+b") is None


def test_a_name_that_begins_with_another_is_spelled_whole():
    model = Capabilities(100, voices=("af_sky", "af_skye"), blends_voices=True)
    assert model.built_in_voice("AF_SKY(2)+AF_SKYE") == "af_sky(2)+af_skye"


@pytest.mark.parametrize(
    "name",
    [
        *("af_sky+", "+af_sky", "af_sky()", "af_sky(2", "af_sky(-1)+bf_emma", "af_sky(nan)", "af_sky(1e9)"),
        *("af_sky(0)", "af_sky-bf_emma", "af_sky(2)bf_emma", "../af_sky+bf_emma", "+".join(["af_sky"] * 17)),
    ],
)
def test_a_faulty_blend_is_refused(name):
    with pytest.raises(InvalidRequestError, match="not a valid blend"):
        MODEL.built_in_voice(name)


def test_unknown_and_refused_voices_are_named():
    with pytest.raises(NotFoundError, match="'af_nobody'"):
        MODEL.built_in_voice("af_sky+af_nobody")
    for name in ("JF_alpha", "af_sky+jf_alpha"):
        with pytest.raises(InvalidRequestError, match=r"_alpha' is not served: it speaks Japanese"):
            MODEL.built_in_voice(name)


@pytest.mark.parametrize(
    ("name", "language", "region"),
    [("", "en", "US"), ("alloy", "en", "US"), ("BF_emma", "en", "GB"), ("ef_dora(2)+af_sky", "es", "")],
)
def test_text_is_read_in_the_language_of_the_first_voice(name, language, region):
    voiced = MODEL.for_voice(name)
    assert (voiced.language, voiced.text.region) == (language, region)


def test_they_cross_the_wire():
    assert wire.unpack_record(pb.Capabilities(**asdict(MODEL)), Capabilities) == MODEL
