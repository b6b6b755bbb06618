import pytest

from legato import InvalidRequestError, Reference
from legato.client.requests import options_message, whole_request
from legato.v1 import speech_pb2 as pb


def test_options_reach_their_fields(tmp_path):
    clip = tmp_path / "clip.mp3"
    clip.write_bytes(b"abc")
    message = options_message(
        {
            "ref_audio": clip,
            "ref_text": "Hi.",
            "references": [Reference(b"second")],
            "format": "opus",
            "sample_rate": 48_000,
            "split": "clause",
            "seed": 0,
            "speed": None,
            "extra_params": {"emo_audio": clip, "emo_vector": [0.5, 1], "emo_text": "glad"},
            "timeout_s": 3,
        }
    )
    assert message == pb.SpeechOptions(
        references=[pb.Reference(audio=b"abc", transcript="Hi."), pb.Reference(audio=b"second")],
        format=pb.AudioFormat(encoding=pb.ENCODING_OPUS, sample_rate=48_000),
        split=pb.SPLIT_CLAUSE,
        seed=0,
        extra_params={"emo_audio": "data:audio/mpeg;base64,YWJj", "emo_vector": [0.5, 1], "emo_text": "glad"},
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("seed", 1 << 70),
        ("speed", "fast"),
        ("sample_rate", -1),
        ("format", "wma"),
        ("split", "word"),
        ("voice", 3),
        ("ref_audio", "no-such-file.wav"),
        ("ref_text", "words without a clip"),
        ("references", [b"bare bytes"]),
        ("extra_params", {"key": object()}),
    ],
)
def test_a_bad_value_is_named(name, value):
    with pytest.raises(InvalidRequestError) as raised:
        options_message({name: value})
    assert raised.value.param == name


def test_a_misspelt_option_gets_a_suggestion():
    with pytest.raises(TypeError, match="did you mean 'voice'"):
        options_message({"vocie": "a"})


def test_text_that_is_not_unicode_is_named():
    with pytest.raises(InvalidRequestError, match="bad text"):
        whole_request("\udc80", {})
