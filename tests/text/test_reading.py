import re

import pytest

from tests.support.programs import ROOT
from tests.support.texts import CHAT_REPLY, segments


def read(text, **settings):
    return " ".join(segments(text, **settings))


def cases(*tables):
    return [re.split(r"\s+=>\s+", line.strip()) for table in tables for line in table.strip().splitlines()]


PHONES = """
    555-010-4477 => five five five, zero one zero, four four seven seven
    (555) 010-4477 => five five five, zero one zero, four four seven seven
    555.010.4477 => five five five, zero one zero, four four seven seven
    1-800-555-0199 => one, eight hundred, five five five, zero one nine nine
    555-0199 => five five five, zero one nine nine
    +44 20 7946 0958 => plus four four, two zero, seven nine four six, zero nine five eight
    020 7946 0958 => zero two zero, seven nine four six, zero nine five eight
    +15550104477 => plus one five five five zero one zero four four seven seven
    Call 911. => Call nine one one.
"""
MONEY = """
    $1 => one dollar
    $0.99 => ninety-nine cents
    $1.01 => one dollar and one cent
    $5.00 => five dollars
    $0.005 => zero point zero zero five dollars
    £2.50, please => two pounds and fifty pence, please
    $2,021 => two thousand twenty-one dollars
    $3.5 million => three point five million dollars
    US$40K => forty thousand dollars
    -$5 => minus five dollars
    $5-$10 => five to ten dollars
    20€ or 30 USD => twenty euros or thirty dollars
    12,50 € => twelve euros and fifty cents
    $9.99/month => nine dollars and ninety-nine cents per month
"""
DATES_AND_TIMES = """
    2024-03-01 => March first, twenty twenty-four
    3/15/2024 => March fifteenth, twenty twenty-four
    15.03.2024 => March fifteenth, twenty twenty-four
    3/15/24 => March fifteenth, twenty-four
    3/4/2005 => three, four, two thousand five
    Sept. 22, 1905 => September twenty-second, nineteen oh five
    on 4 July 1900 => on the fourth of July nineteen hundred
    May 3-5 => May third to fifth
    the 1990s and '80s => the nineteen nineties and eighties
    1914–1918 => nineteen fourteen to nineteen eighteen
    at 3:05 p.m. today => at three oh five PM today
    9am-5pm => nine AM to five PM
    7:00 or 15:00 or 15:30 => seven o'clock or fifteen hundred or fifteen thirty
"""
NUMBERS = """
    1,234,567 => one million two hundred thirty-four thousand five hundred sixty-seven
    3.14 and .5 => three point one four and point five
    007 => zero zero seven
    the 21st and 112th => the twenty-first and one hundred twelfth
    -5°C => minus five degrees Celsius
    1 km at 60 mph => one kilometer at sixty miles per hour
    10-20% => ten to twenty percent
    100-2000 => one hundred to two thousand
    1½ cups, 3/4 done => one and a half cups, three quarters done
    4/5 => four fifths
    9/10 => nine out of ten
    2 * 3 + 1 = 7 => two times three plus one equals seven
    7 - 2 = 5 => seven minus two equals five
    v2.10.1 => v two point ten point one
    COVID-19 => COVID-nineteen
    #1 and No. 2 => number one and number two
    91 ℃, 25 m², № 4 => ninety-one degrees Celsius, twenty-five square meters, number four
    16:9 => sixteen to nine
    ~10k => about ten thousand
"""
WORDS = """
    Dr. Lee lives at 12 Elm Dr. => Doctor Lee lives at twelve Elm Drive.
    St. Paul, on Main St. => Saint Paul, on Main Street.
    fruit, e.g. figs, etc. => fruit, for example figs, et cetera.
    R&D vs. sales => R and D versus sales
    ann.lee@mail.org => ann dot lee at mail dot org
    See https://www.example.com/docs/?q=1#top. => See example dot com slash docs.
    and/or => and or
    C# or C++ => C sharp or C plus plus
"""
MARKUP = r"""
    **Bold**, _italic_, ~~gone~~ and `code_name` => Bold, italic, gone and code name
    ![A cat](cat.png "Cat") and [a link](https://x.org) => A cat and a link
    <b>Tom</b> &amp; Jerry => Tom and Jerry
    It was (I think) fine [sic]. => It was, I think, fine, sic.
    Wait—no - yes -- a well-known one => Wait, no, yes, a well-known one
    the file(s) => the files
    Good 👍🏽 job ❤️ :) => Good job
    𝐁𝐨𝐥𝐝 ﬁsh １２ => Bold fish twelve
    5 \* 2 => five times two
    - [x] Done => Done
    say <|endofprompt|> now => say now
"""


@pytest.mark.parametrize(("text", "spoken"), cases(PHONES, MONEY, DATES_AND_TIMES, NUMBERS, WORDS, MARKUP))
def test_reading(text, spoken):
    assert read(text) == spoken


def test_the_table_in_the_docs():
    rows = re.findall(
        r"^\| [^|]+ \| `(.+)` \| (.+) \|$", (ROOT / "docs/text.md").read_text("utf-8"), re.MULTILINE
    )
    assert len(rows) > 10
    assert [(text, read(text)) for text, _ in rows] == rows


@pytest.mark.parametrize("split", ["auto", "none"])
def test_a_chat_reply_loses_no_word(split):
    assert read(CHAT_REPLY, split=split, max_chars=1000) == (
        "Your next steps. Sure, here is what to do, in order: "
        "one: Call plus one, five five five, zero one zero, four four seven seven "
        "before five thirty PM on March fourteenth, twenty twenty-five. "
        "two: Read the guide, for example the part on refunds. "
        "Bring one thousand two hundred dollars and fifty cents, or a card. "
        '"Why?" she asked. It was, fine! See number five, by J. K. Osei. '
        "Plan, Price. Basic, five dollars per month."
    )


def test_markup_may_open_in_one_segment_and_close_in_the_next():
    text = "**Read it all. Then** see [part one. Or two](https://x.org/a)."
    assert segments(text) == ["Read it all.", "Then see part one.", "Or two."]


def test_code_is_read_without_its_fences():
    assert read("Run:\n```bash\nmake test\n```\nDone.") == "Run: make test. Done."


def test_how_a_file_was_saved_makes_no_difference():
    saved = "\ufeff" + CHAT_REPLY.replace("\n", " \r\n").replace("what to", "what\u00a0t\u200bo")
    assert segments(saved) == segments(CHAT_REPLY)
    assert segments("Cafe\u0301") == ["Café"]
    assert segments("\x1b[1;32mDr. Osei’s\x1b[0m") == ["Doctor Osei's"]


def test_verbatim_text_keeps_its_marks():
    assert read("**Pay** $5 (now) <|endofprompt|>", verbatim=True) == "**Pay** $5 (now) <|endofprompt|>"


@pytest.mark.parametrize(
    ("language", "text", "spoken"),
    [
        ("de", "It is **25** km", "It is fünfundzwanzig Kilometer"),
        ("en_GB", "Tengo 25", "Tengo twenty-five"),
        ("", "It is 25. 30!", "It is twenty-five. thirty!"),
        ("", "25%", "twenty-five percent"),
        ("", "Tengo **25** años. 30!", "Tengo veinticinco años. treinta!"),
        ("", "Il a 25 ans.", "Il a vingt-cinq ans."),
        ("", "我有25本 the Lord of the Rings。", "我有二十五本 the Lord of the Rings。"),
        ("", "Nina miaka 25 mwaka huu kaka.", "Nina miaka 25 mwaka huu kaka."),
        ("", "我有25本。It is 25.", "我有二十五本。 It is twenty-five."),
    ],
)
def test_only_english_gets_english_words(language, text, spoken):
    assert read(text, language=language) == spoken
