"""From a client's text to the strings that are tokenised.

The makers publish no package. Their values were recorded by running `CosyVoiceFrontEnd.text_normalize` of
their commit ace7c47 with wetext 0.1.8. The layouts are read from their `example.py` and `frontend.py`.
"""

import pytest

from legato.errors import InvalidRequestError
from legato.models.cosyvoice3.prompt import Wording, wording
from legato.models.cosyvoice3.talker import CosyVoice3Talker
from tests.support.model_inputs import requests, segments

MODEL = CosyVoice3Talker.capabilities
PLAIN = "You are a helpful assistant.<|endofprompt|>"
FAST = "You are a helpful assistant. 请说得快一点。<|endofprompt|>"

UNCHANGED = [
    "The train leaves soon.",
    "Is it far? Not very; we can walk!",
    "The key (the small one) is here - take it.",
    "It's late — isn't it?",
    "今天天气很好，我们去公园吧。",
    "他说：“明天见。”",
    "克里斯托弗·诺兰是导演。",
    "後來我們去了臺灣。",
    "我们一会儿去哪儿玩儿？",
    "[breath]我们走吧[breath]，天黑了。",
    "<laughter>I cannot. Really.</laughter> Go on.",
    "这件事<strong>很重要</strong>。",
    "请[j][ǐ]予帮助。",
]
CHANGED = [
    ("Two lines\nof text.", "Two lines of text."),
    ("Yes", "Yes."),
    ("Wait... what?!", "Wait. what?"),
    ("Well,", "Well,."),
    ("I have 3 cats and 12 fish.", "I have three cats and twelve fish."),
    ("Take 2.5% off.", "Take two point five percent off."),
    ("好的", "好的。"),
    ("真的吗？！太好了……", "真的吗？太好了……。"),
    ("苹果，香蕉，", "苹果，香蕉。"),
    ("这是（第二）版【新】——请查收", "这是第二版新 请查收。"),
    ("我有2个苹果，花了3.5元。", "我有两个苹果，花了三点五元。"),
    ("会议在2025年3月8日14:30开始。", "会议在二零二五年三月八日十四点三十分开始。"),
    ("面积是20m²，涨了15%。", "面积是二十平方米，涨了百分之十五。"),
    ("我 用 Open Source 软件", "我用Open Source软件。"),
    ("1+1=2", "one plus one equals two."),
    ("That was funny. [laughter]", "That was funny. [laughter]."),
    ("我有3个[breath]苹果", "我有三个[breath]苹果。"),
]
# The text, theirs, ours, and why.
DIFFERENT = [
    (
        "电话：135-4567-8900",
        "电话：一三五四五六七八九零零。",
        "电话：幺三五，四五六七，八九零零。",
        "the reader keeps a phone number's groups",
    ),
    (
        "气温是-5度，x-2=3",
        "气温是负五度，x负二等于三。",
        "气温是负五度，x减二等于三。",
        "it is a subtraction",
    ),
    (
        'She said "go home."',
        'She said \\"go home.\\".',
        'She said "go home."',
        "wetext 0.1.8 leaves its own escapes",
    ),
    (
        'He called it "fine"',
        'He called it \\"fine\\".',
        'He called it "fine".',
        "wetext 0.1.8 leaves its own escapes",
    ),
    ('他说"好"了3次', '他说\\"好\\"了三次。', '他说"好"了三次。', "wetext 0.1.8 leaves its own escapes"),
    (
        "Dr. Lee lives on Main St.",
        "doctor Lee lives on Main St.",
        "Doctor Lee lives on Main Street.",
        "the reader reads English",
    ),
    (
        "**Bold** words 😀 here.",
        "asterisk asterisk Bold asterisk asterisk words 😀 here.",
        "Bold words here.",
        "the reader drops markup",
    ),
    ("Pour in 2¼ cups.", None, "Pour in two and a quarter cups.", "their grammar raises"),
    ("Read the [2] note.", None, "Read the [two] note.", "their grammar raises"),
    ("I [R][EH1][D] it.", None, "I [R][EH1][D] it.", "their grammar raises"),
    (
        "Tengo 3 años y un perro.",
        "Tengo three años y un perro.",
        "Tengo tres años y un perro.",
        "English numbers stay out of other languages",
    ),
    (
        "It costs $4.75.",
        "It costs four point seven five dollars.",
        "It costs four dollars and seventy-five cents.",
        "the reader reads English",
    ),
    (
        "Call 555-0123 at 8:00 AM.",
        "Call five hundred and fifty five-oh one hundred and twenty three at eight AM.",
        "Call five five five, zero one two three at eight AM.",
        "the reader reads English",
    ),
    (
        "In 1999 he came 2nd.",
        "In nineteen ninety nine he came second.",
        "In nineteen ninety-nine he came second.",
        "the reader reads English",
    ),
]


def ours(text, transcript="Some words.", **fields):
    (request,) = requests(MODEL, text, split="none", **fields)
    return wording(request, transcript)


@pytest.mark.parametrize(("text", "makers"), [*zip(UNCHANGED, UNCHANGED, strict=True), *CHANGED])
def test_text_is_as_the_makers_give_it(text, makers):
    assert ours(text).target == makers


@pytest.mark.parametrize(("text", "makers", "target", "reason"), DIFFERENT)
def test_the_differences_that_remain(text, makers, target, reason):
    assert ours(text).target == target != makers, reason


@pytest.mark.parametrize("text", ["Yes", "It costs $4.75", "我有2个（大）苹果，"])
def test_verbatim_is_the_makers_text_frontend_false(text):
    assert ours(text, verbatim=True).target == text


def test_a_stated_language_decides_who_reads_digits():
    assert [ours("25", language=language).target for language in ("zh", "fi")] == ["二十五。", "25."]


@pytest.mark.parametrize(
    ("text", "transcript", "instructions", "makers"),
    [
        # Zero-shot. Their transcript holds the marker, which turns their normaliser off for it.
        ("Go on", "Add 2¼ cups", "", Wording(PLAIN + "Add 2¼ cups", "Go on.", True)),
        ("Go on", PLAIN + "我有3个。", "", Wording(PLAIN + "我有3个。", "Go on.", True)),
        ("Go on", FAST + "Words.", "", Wording(FAST + "Words.", "Go on.", True)),
        # Cross-lingual, and fine-grained control.
        ("Go on", "", "", Wording("", PLAIN + "Go on.")),
        ("Go on", PLAIN, "", Wording("", PLAIN + "Go on.")),
        (PLAIN + "[breath]走吧[breath]", "Words.", "", Wording("", PLAIN + "[breath]走吧[breath]")),
        (PLAIN + "キョウ ワ ハレ デス。", "", "", Wording("", PLAIN + "キョウ ワ ハレ デス。")),
        ("キョウ ワ ハレ デス。", "", "", Wording("", PLAIN + "キョウ ワ ハレ デス。")),
        (FAST + "走吧。", "Words.", "", Wording("", FAST + "走吧。")),
        # Instruct.
        ("走吧", "Words.", "请说得快一点。", Wording(FAST, "走吧。")),
        ("走吧", "Words.", FAST, Wording(FAST, "走吧。")),
        ("走吧", "", "Be loud.<|endofprompt|>", Wording("Be loud.<|endofprompt|>", "走吧。")),
        (PLAIN + "走吧。", "", "请说得快一点。", Wording(FAST, "走吧。")),
    ],
)
def test_each_mode(text, transcript, instructions, makers):
    assert ours(text, transcript, instructions=instructions) == makers


def test_two_instructions_are_refused():
    with pytest.raises(InvalidRequestError, match="not in both"):
        ours(FAST + "走吧。", instructions="Be loud.")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello. Yes. No. Maybe so.", ["Hello.", "Yes. No. Maybe so."]),
        ("好。是的。不是。再说吧。", ["好。", "是的。不是。再说吧。"]),
        ("That was funny. [laughter]", ["That was funny. [laughter]"]),
        ("<laughter>Stop it. I cannot.</laughter>", ["<laughter>Stop it. I cannot.</laughter>"]),
        (FAST + "好。走吧。", [FAST + "好。", FAST + "走吧。"]),
    ],
)
def test_where_text_is_cut(text, expected):
    assert segments(MODEL, text) == expected
