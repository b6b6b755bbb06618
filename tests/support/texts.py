"""Texts that have tripped other speech servers, and a way to segment them."""

from legato.contract.capabilities import Capabilities
from legato.contract.text import TextNeeds
from legato.text import Reader

OSEI = "Dr. Osei paid $4.75 in 2021. The answer is no. (Try later.) Bye"
_WORDS = "the river runs past a mill where small boys fish all day long and nobody minds them much at all"
UNPUNCTUATED_ENGLISH = " ".join([_WORDS] * 20)
UNPUNCTUATED_CHINESE = "今天天气很好我们一起去公园散步然后回家吃饭再看一本有趣的书吧" * 20
CHAT_REPLY = """\
## Your **next steps** 🎉

Sure, here is what to do, in order:
1. Call +1 (555) 010-4477 before 5:30 p.m. on 2025-03-14.
2. Read [the guide](https://example.com/guide_(new)?a=1), e.g. the part on `refunds`
- Bring $1,200.50 — or a card

> "Why?" she asked. It was... fine! See No. 5, by J. K. Osei.

| Plan | Price |
|------|------:|
| Basic | $5/mo |
"""


def reader(max_chars=300, language="en", needs=None, **settings):
    """For a model that speaks `language` alone, or any if that is empty."""
    return Reader(Capabilities(max_chars, language=language, text=needs or TextNeeds()), **settings)


def read_all(*pushes, **settings):
    """Pops after every push, as the gateway does. `None` is a flush."""
    reading, found = reader(**settings), []
    for text in pushes:
        reading.flush() if text is None else reading.push(text)
        found += iter(reading.pop, None)
    reading.end()
    found += iter(reading.pop, None)
    assert reading.pending_chars == 0
    return found


def segments(*pushes, **settings):
    """The text of each, but for those that are only a pause."""
    return [segment.text for segment in read_all(*pushes, **settings) if not segment.is_pause]
