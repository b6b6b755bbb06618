import pytest

from legato.models.indextts2 import files
from legato.models.indextts2.text import TextEncoder, normalise, spaced
from tests.support.references import reference

WITHOUT_NUMBERS = [
    "他说：“你好；世界……”（再见）～",
    "It's late, and that's that: \"good night\" [he said]...",
    "《三体》、「球状闪电」——都好！对吗？",
    "克里斯托弗·诺兰和约瑟夫·高登-莱维特",
    "最zhong4要的是不要chong2蹈覆辙，que4实jü1然XUAN4了，去qun2里",
    "A well-known\nText-To-Speech model",
]


@pytest.mark.parametrize("text", WITHOUT_NUMBERS)
def test_all_but_the_number_grammars_agrees_with_the_makers_front_end(text):
    class Verbatim:
        def normalize(self, text, **_):
            return text

    official = reference("indextts.utils.front").TextNormalizer()
    official._normalizers = {"zh": Verbatim(), "en": Verbatim()}
    expected = reference("indextts.utils.common").tokenize_by_CJK_char(official.normalize(text))
    assert spaced(normalise(text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我有2个苹果，花了3.5元。", "我有两个苹果,花了三点五元."),
        ("晕XUAN4是第1种GAN3觉", "晕XvAN4是第一种GAN3觉"),
        ("ni3hao3, lü4", "ni3hao3, lv4"),
        ("用GPT-5写的", "用GPT-五写的"),
        ("气温是-5度", "气温是负五度"),
        ("GPT-5。", "GPT-五."),
        ("He has 3 cats.", "He has three cats."),
        ("The rabbit's here.", "The rabbit's here."),
    ],
)
def test_numbers_are_read_but_tones_and_hyphens_are_not(text, expected):
    assert normalise(text) == expected


def test_case_and_spacing_do_not_change_the_pieces(tiny):
    encode = TextEncoder(tiny.folder / files.TOKENIZER)
    assert encode("你好，world") == encode(" 你 好 ,WORLD")
    assert min(encode("你好，world")) > 2  # neither a marker nor unknown
