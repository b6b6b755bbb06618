"""From a client's text to the prompt, beside the makers' own `VoxCPM.generate`."""

from unittest.mock import patch

import pytest

from legato.contract.voices import Voice
from legato.errors import InvalidRequestError
from legato.models.voxcpm2.text import target_text
from tests.support.latent import clip, voices
from tests.support.model_inputs import requests, segments, token_ids
from tests.support.references import reference
from tests.support.voxcpm2 import makers_model, prompt_cache

CLIP = clip(transcript="It took 2 days.")
OLD_MAN = "(An old man, slow and warm)"

# What the makers' default, `normalize=False`, gives.
AS_WRITTEN = [
    "Yes",
    "The train leaves soon.",
    "Is it far? Not very; we can walk!",
    "Wait... what?",
    'She said "go home."',
    "The key (the small one) is here - take it.",
    "It's late — isn't it?",
    "Two lines\nof   text.",
    f"{OLD_MAN}Come in.",
    "(A man of 70, 2x speed)Come in. Sit down.",
    "(年轻女性，25岁)你好，请进。",
    "(男)你好。",
    "(An old man (very old), slow)Come in.",
    "（年轻女性）你好，请进。",
    "That was close [sigh] but we made it. [laughing]",
    "[Uhm] maybe. [Shh] Listen [Question-ah] [Surprise-wa] [Dissatisfaction-hnn]",
    "{HH AH0 L OW1} there.",
    "{ni3}{hao3}，世界。",
    "今天天气很好，我们去公园吧。",
    "真的吗？太好了……",
    "克里斯托弗·诺兰是导演。",
    "後來我們去了臺灣。",
    "我们一会儿去哪儿玩儿？",
    "私は3歳です。",
    "Привет, мне 3 года.",
]
# What their `normalize=True` gives.
READ = [
    "我有2个苹果，花了3.5元。",
    "会议在2025年3月8日14:30开始。",
    "面积是20m²，涨了15%。",
    "气温是-5度",
    "他说：“明天见。”",
    "这是（第二）版【新】——请查收",
    "我 用 Open Source 软件",
    "I have 3 cats and 12 fish.",
    "Take 2.5% off.",
]
VERBATIM = ["It costs $4.75.", "我有2个苹果。", "**Bold** words 😀 here.", f"{OLD_MAN}Room 5 [sigh] {{ni3}}"]
# The text, ours, and why neither of their settings gives that.
DIFFERENT = [
    ("Tengo 3 años y un perro.", "Tengo tres años y un perro.", "the reader reads Spanish"),
    ("电话：135-4567-8900", "电话：幺三五，四五六七，八九零零", "the reader keeps a phone number's groups"),
    ("**Bold** words here.", "Bold words here.", "the reader drops markup"),
    ("一会儿有2个人。", "一会儿有两个人。", "their normaliser drops the 儿, which their default speaks"),
    (
        "(男性25岁)有2个{ren2}",
        "(男性25岁)有两个{ren2}",
        "their normaliser would read the description and the tone",
    ),
    ("Your code is 730215.", "Your code is seven three zero two one five.", "the reader reads English"),
]


class Prompted(Exception):
    """Stops the makers' code where their model would start."""


@pytest.fixture(scope="module")
def model(folder):
    return makers_model(folder)


@pytest.fixture(scope="module")
def makers_prompt(model):
    """Token ids, with None for a clip's patch, and the most patches to make."""
    makers = object.__new__(reference("voxcpm.core").VoxCPM)
    vars(makers).update(tts_model=model, denoiser=None, text_normalizer=None)

    def stop(ids, is_text, *_, max_len, **__):
        pairs = zip(ids[0].tolist(), is_text[0].tolist(), strict=True)
        raise Prompted([number if text else None for number, text in pairs], max_len)

    def prompt(text, mode=None, normalize=False):
        cache = prompt_cache(model, CLIP, mode) if mode else None
        with (
            patch.object(model, "_inference", stop),
            patch.object(model, "build_prompt_cache", lambda **_: cache),
            pytest.raises(Prompted) as prompted,
        ):
            makers.generate(text, reference_wav_path=__file__ if mode else None, normalize=normalize)
        return prompted.value.args

    return prompt


@pytest.fixture(scope="module")
def our_prompt(talker, model):
    def prompt(text, **fields):
        (request,) = requests(talker.capabilities, text, split="none", **fields)
        job = talker.prompt(request)
        return token_ids(job.prompt.inputs, model.base_lm.embed_tokens.weight), job.max_frames

    return prompt


@pytest.fixture(scope="module")
def voice(talker):
    return voices(talker, CLIP)[0]


@pytest.mark.parametrize("text", AS_WRITTEN + READ)
def test_text_gives_the_makers_prompt(our_prompt, makers_prompt, text):
    assert our_prompt(text) == makers_prompt(text, normalize=text in READ)


@pytest.mark.parametrize("text", VERBATIM)
def test_verbatim_is_the_makers_default(our_prompt, makers_prompt, text):
    assert our_prompt(text, verbatim=True) == makers_prompt(text)


@pytest.mark.parametrize(("text", "ours", "reason"), DIFFERENT)
def test_the_differences_that_remain(our_prompt, makers_prompt, text, ours, reason):
    assert our_prompt(text) == makers_prompt(ours)
    assert our_prompt(text) not in (makers_prompt(text), makers_prompt(text, normalize=True)), reason


@pytest.mark.parametrize(
    ("text", "fields", "makers_text", "mode"),
    [
        ("Come in.", {"instructions": "An old man"}, "(An old man)Come in.", None),
        ("Come in.", {}, "Come in.", "both"),
        ("Come in.", {"params": {"clone_mode": "continuation"}}, "Come in.", "continuation"),
        ("Come in.", {"params": {"clone_mode": "reference"}}, "Come in.", "reference"),
        ("Come in.", {"instructions": "cheerful"}, "(cheerful)Come in.", "reference"),
        ("(cheerful)Come in.", {}, "(cheerful)Come in.", "reference"),
        ("(cheerful)Come in.", {"instructions": "fast"}, "(fast)(cheerful)Come in.", "reference"),
    ],
)
def test_each_mode(our_prompt, makers_prompt, voice, text, fields, makers_text, mode):
    assert our_prompt(text, voice=voice if mode else Voice(), **fields) == makers_prompt(makers_text, mode)


def test_a_description_governs_every_segment(talker, voice):
    found = segments(talker.capabilities, f"{OLD_MAN}Come in. Sit down. [sigh]", voice=voice)
    assert found == [f"{OLD_MAN}Come in.", f"{OLD_MAN}Sit down. [sigh]"]


def test_a_later_aside_is_spoken_and_not_taken_for_a_description(talker, voice):
    found = segments(talker.capabilities, "We are shut. (Try later.) Bye.", voice=voice)
    assert "Try later" in " ".join(found) and not any(text.startswith("(") for text in found)


def test_a_description_cannot_follow_a_transcript(our_prompt, voice):
    with pytest.raises(InvalidRequestError, match="description") as refusal:
        our_prompt("(cheerful)Come in.", voice=voice, params={"clone_mode": "both"})
    assert refusal.value.param == "input"


def test_a_description_may_hold_brackets_of_its_own():
    assert target_text("(男 (老), 70岁)有2个") == "(男 (老), 70岁)有两个"


def test_a_stated_language_decides_who_reads_digits():
    assert [target_text("25", language=language) for language in ("zh", "de")] == ["二十五", "25"]
    assert target_text("東京5時", language="ja") == "東京5時"
