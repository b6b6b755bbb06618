"""Texts that have tripped other speech servers, and a way to segment them."""

from legato.text import Segmenter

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


def segments(*pushes, max_chars=300, language="en", **settings):
    """Pops after every push, as the gateway does."""
    segmenter = Segmenter(max_chars, language=language, **settings)
    found = []
    for text in pushes:
        segmenter.push(text)
        found += iter(segmenter.pop, None)
    segmenter.flush()
    found += iter(segmenter.pop, None)
    assert segmenter.pending_chars == 0
    return found
