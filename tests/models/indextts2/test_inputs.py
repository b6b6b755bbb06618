"""From a client's text to the string that is cut into pieces.

The makers' values were recorded by running `TextNormalizer` of their commit ee40fa7 on Linux, with
WeTextProcessing 1.2.0. `test_text.py` runs their code itself, where no number grammar is needed.
"""

import logging

import pytest

from legato.models.indextts2 import files
from legato.models.indextts2.talker import IndexTalker
from legato.models.indextts2.text import TextEncoder, normalise, spaced
from tests.support.model_inputs import requests, segments

MODEL = IndexTalker.capabilities

UNCHANGED = [
    "Yes",
    "The train leaves soon.",
    "Well,",
    "好的",
    "我 用 Open Source 软件",
    "最zhong4要的是不要chong2蹈覆辙",
    "A well-known Text-To-Speech model",
]
CHANGED = [
    ("Two lines\nof text.", "Two lines of text."),
    ("只有，，，才好", "只有…才好"),
    ("Is it far? Not very; we can walk!", "Is it far? Not very, we can walk!"),
    ("Wait... what?!", "Wait… what?!"),
    ('She said "go home."', "She said 'go home.'"),
    ('He called it "fine"', "He called it 'fine'"),
    ("The key (the small one) is here - take it.", "The key 'the small one' is here - take it."),
    ("It's late — isn't it?", "It is late - isn't it?"),
    ("I have 3 cats and 12 fish.", "I have three cats and twelve fish."),
    ("Take 2.5% off.", "Take two point five percent off."),
    ("今天天气很好，我们去公园吧。", "今天天气很好,我们去公园吧."),
    ("真的吗？！太好了……", "真的吗?!太好了…"),
    ("他说：“明天见。”", "他说,'明天见.'"),
    ("苹果，香蕉，", "苹果,香蕉,"),
    ("这是（第二）版【新】——请查收", "这是'第二'版'新'--请查收"),
    ("我有2个苹果，花了3.5元。", "我有两个苹果,花了三点五元."),
    ("会议在2025年3月8日14:30开始。", "会议在二零二五年三月八日十四点三十分开始."),
    ("面积是20m²，涨了15%。", "面积是二十平方米,涨了百分之十五."),
    ("克里斯托弗·诺兰是导演。", "克里斯托弗-诺兰是导演."),
    ("後來我們去了臺灣。", "后来我们去了台湾."),
    ("1+1=2", "一加一等于二"),
    ('他说"好"了3次', "他说'好'了三次"),
    ("我们一会儿去哪儿玩儿？", "我们一会儿去哪儿玩儿?"),
    ("晕XUAN4是第1种GAN3觉", "晕XVAN4是第一种GAN3觉"),
    ("que4实jü1然去qun2里", "QVE4实JV1然去QVN2里"),
    ("Where's the key? It's here.", "Where is the key? It is here."),
    ("用GPT-5-nano写的", "用GPT-五-nano写的"),
    ("《三体》、「球状闪电」～都好", "'三体','球状闪电'-都好"),
    ("这酒...里...有毒", "这酒…里…有毒"),
    ("速度是10km/h", "速度是每小时十公里"),
    ("ＡＢＣ１２３号", "ABC一百二十三号"),
    ("约瑟夫·高登-莱维特", "约瑟夫-高登-莱维特"),
    ("他是CEO，喜欢A&B", "他是CEO,喜欢A&B"),
    ("730215", "七十三万零二百一十五"),
    ("价格$5，$是符号", "价格五美元,.是符号"),
    ("The F5-TTS model", "The F five-TTS model"),
]
# The text, theirs, ours, and why.
DIFFERENT = [
    (
        "电话：135-4567-8900",
        "电话,一三五四五六七八九零零",
        "电话,幺三五,四五六七,八九零零",
        "the reader keeps a phone number's groups",
    ),
    (
        "气温是-5度，x-2=3",
        "气温是负五度,x-二等于三",
        "气温是负五度,x减二等于三",
        "the reader reads the minus",
    ),
    ("Go to gate A1.", "Go to gate A1.", "Go to gate A-one.", "they take A1 for pinyin"),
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
    (
        "Pour in 2¼ cups.",
        "Pour in two and one quarter cups.",
        "Pour in two and a quarter cups.",
        "the reader reads English",
    ),
    ("Read the [2] note.", "Read the ' two ' note.", "Read the 'two' note.", "the reader reads English"),
    (
        "It costs $4.75.",
        "It costs four point seven five dollars.",
        "It costs four dollars and seventy-five cents.",
        "the reader reads English",
    ),
    (
        "Call 555-0123 at 8:00 AM.",
        "Call five hundred and fifty five negative oh one hundred and twenty three at eight AM.",
        "Call five five five, zero one two three at eight AM.",
        "the reader reads English",
    ),
    (
        "In 1999 he came 2nd.",
        "In nineteen ninety nine he came second.",
        "In nineteen ninety-nine he came second.",
        "the reader reads English",
    ),
    ("lü4色", "lü4色", "lv4色", "their pinyin.vocab has LV4, and no Ü"),
    ("克里斯托弗·諾蘭", "克里斯托弗-諾蘭", "克里斯托弗-诺兰", "they leave a name in traditional script"),
]


def ours(text, **fields):
    (request,) = requests(MODEL, text, split="none", **fields)
    return spaced(normalise(request.text, request.language, verbatim=request.verbatim))


@pytest.mark.parametrize(("text", "makers"), [*zip(UNCHANGED, UNCHANGED, strict=True), *CHANGED])
def test_text_is_as_the_makers_give_it(text, makers):
    assert ours(text) == spaced(makers)


@pytest.mark.parametrize(("text", "makers", "read", "reason"), DIFFERENT)
def test_the_differences_that_remain(text, makers, read, reason):
    assert ours(text) == spaced(read) != spaced(makers), reason


def test_a_stated_language_decides_how_text_without_letters_is_read():
    assert [ours("25%", language=language) for language in ("", "zh", "en", "fi")] == [
        "百 分 之 二 十 五",
        "百 分 之 二 十 五",
        "TWENTY-FIVE PERCENT",
        "25%",
    ]


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Tengo 3 años y un perro.", "Tengo tres años y un perro."),
        ("Nina miaka 3 mwaka huu.", "Nina miaka 3 mwaka huu."),
        ("Juna on raiteella 3.", "Juna on raiteella 3."),
        ("Paddington Station 3", "Paddington Station three"),
        ("Paddington A4", "Paddington A four"),
        ("他A1了一声", "他A1了一声"),
    ],
)
def test_only_english_gets_english_numbers(text, read):
    assert ours(text) == spaced(read)


def test_verbatim_keeps_every_word_and_digit():
    assert ours("It's 3，臺灣 que4", verbatim=True) == "IT'S 3, 台 湾 QVE4"


def test_sentences_after_the_first_are_joined():
    assert segments(MODEL, "Hello. Yes. No. We can walk.") == ["Hello.", "Yes. No. We can walk."]


def test_unknown_tokens_are_logged(tiny, caplog):
    encode = TextEncoder(tiny.folder / files.TOKENIZER)
    with caplog.at_level(logging.WARNING):
        encode("你好，world")
        assert not caplog.records
        encode("你好 ☃")
    assert "has no token" in caplog.text and "☃" in caplog.text
