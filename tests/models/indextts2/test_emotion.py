import numpy as np
import pytest

from legato.errors import InvalidRequestError
from legato.models.indextts2.emotion import EmotionParams, EmotionTable
from legato.models.indextts2.emotion_text import weights_from_answer

# Two rows an emotion. The second is the nearer to the voice's style by cosine, though not by dot product.
STYLES = np.tile(np.array([[9, 9], [1, 0.1]], np.float32), (8, 1))
TABLE = EmotionTable(STYLES, np.arange(16, dtype=np.float32)[:, None], [2] * 8)
VOICE = {"emotion": np.array([100], np.float32), "style": np.array([1, 0], np.float32)}
ACTED = {**VOICE, "emo_audio": np.array([200], np.float32)}
HAPPY_AND_SAD = [0.5, 0, 0.25, 0, 0, 0, 0, 0]


def mix(voice, seed=0, **params):
    parsed = EmotionParams.parse(params)
    return TABLE.mix(voice, parsed, parsed.emo_vector, seed).item()


@pytest.mark.parametrize(
    ("voice", "params", "expected"),
    [
        (VOICE, {}, 100),
        (VOICE, {"emo_alpha": 0.3, "emo_vector": None}, 100),
        (ACTED, {}, 200),
        (ACTED, {"emo_alpha": 0.25}, 125),
        (VOICE, {"emo_vector": HAPPY_AND_SAD}, 0.5 * 1 + 0.25 * 5 + 0.25 * 100),
        (ACTED, {"emo_vector": HAPPY_AND_SAD, "emo_alpha": 3}, 0.5 * 1 + 0.25 * 5 + 0.25 * 100),
        (VOICE, {"emo_vector": HAPPY_AND_SAD, "emo_alpha": 1 / 3}, 0.1666 * 1 + 0.0833 * 5 + 0.7501 * 100),
        (VOICE, {"emo_vector": HAPPY_AND_SAD, "emo_alpha": -1}, 100),
    ],
)
def test_mixing(voice, params, expected):
    assert mix(voice, **params) == pytest.approx(expected, abs=1e-4)


def test_use_random_picks_a_row_of_the_emotion_by_the_seed():
    picks = [mix(VOICE, seed, emo_vector=[0] * 7 + [1], use_random=True) for seed in (*range(10), *range(10))]
    assert set(picks) == {14, 15}
    assert picks[:10] == picks[10:]


@pytest.mark.parametrize(
    ("params", "text"),
    [
        ({}, None),
        ({"use_emo_text": True}, "spoken"),
        ({"use_emo_text": True, "emo_text": "other"}, "other"),
        ({"emo_text": "other"}, "other"),
        ({"use_emo_text": False, "emo_text": "other"}, None),
    ],
)
def test_which_text_is_read(params, text):
    assert EmotionParams.parse(params).text_to_read("spoken") == text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("emo_vector", [0.1] * 7),
        ("emo_vector", [1.3] + [0] * 7),
        ("emo_vector", [float("nan")] * 8),
        ("emo_vector", ["1"] * 8),
        ("emo_vector", "happy"),
        ("emo_alpha", 1e30),
        ("emo_alpha", True),
        ("emo_text", 5),
        ("emo_text", "x" * 2001),
        ("use_emo_text", "yes"),
        ("use_random", 1),
    ],
)
def test_bad_params_are_refused_by_name(name, value):
    with pytest.raises(InvalidRequestError, match=name) as refusal:
        EmotionParams.parse({name: value})
    assert refusal.value.param == name


@pytest.mark.parametrize(
    ("answer", "text", "weights"),
    [
        ('{"惊讶": 0.3, "高兴": 2, "愤怒": -1}', "", (1.2, 0, 0, 0, 0, 0, 0.3, 0)),
        ('<think>高兴: 1</think>{恐惧: .5, "反感":0.25', "", (0, 0, 0, 0.5, 0.25, 0, 0, 0)),
        ('{"悲伤": 0.8, "低落": 0.1}', "So sad.", (0, 0, 0.8, 0, 0, 0.1, 0, 0)),
        ('{"悲伤": 0.8, "低落": 0.1}', "A Gloomy day.", (0, 0, 0.1, 0, 0, 0.8, 0, 0)),
        ('{"高兴": "0.5", "愤怒": " 1e-1", "自然": null}', "", (0.5, 0.1, 0, 0, 0, 0, 0, 0)),
        ('{"emotion": "Sad"}', "", (0, 0, 1, 0, 0, 0, 0, 0)),
        ('{"情绪": "惊讶"}', "", (0, 0, 0, 0, 0, 0, 1, 0)),
        ('{"emotion": "sad"}', "gloomy", (0, 0, 0, 0, 0, 1, 0, 0)),
        ('{"emotion": "sad", "高兴": 0.4}', "", (0.4, 0, 0, 0, 0, 0, 0, 0)),
        ('{"高兴": "愤怒", "恐惧": 0.2}', "", (0, 1, 0, 0.2, 0, 0, 0, 0)),
        ('"angry"', "", (0, 1, 0, 0, 0, 0, 0, 0)),
        ('{"emotion": "bored"}', "", (0, 0, 0, 0, 0, 0, 0, 1)),
        ("no idea", "", (0, 0, 0, 0, 0, 0, 0, 1)),
    ],
)
def test_reading_the_text_model_s_answer(answer, text, weights):
    assert weights_from_answer(answer, text) == weights
