"""Inputs that speech servers have misread. The patterns in both tables are model-labelled.

The setting is a language, `unstated`, or `phonemes` for what eSpeak makes of English. `‖` ends a segment.
"""

import json
import re
from pathlib import Path

import pytest

from legato.contract.text import TextNeeds
from legato.models.common import espeak
from tests.support.texts import segments


def rows_of(name):
    return [line.split("\t") for line in Path(__file__).with_name(name).read_text("utf-8").splitlines()[1:]]


ROWS = rows_of("misread.tsv")


@pytest.mark.parametrize(
    ("setting", "kind", "written", "must", "must_not"), ROWS, ids=[row[1] for row in ROWS]
)
def test_it_is_read_rightly(setting, kind, written, must, must_not):
    language = {"phonemes": "en", "unstated": ""}.get(setting, setting)
    found = segments(json.loads(written), language=language, needs=TextNeeds(ipa=setting == "phonemes"))
    if setting == "phonemes":
        found = [reading.phonemes for text in found for reading in espeak.read("en-us", text)]
    reading = " ‖ ".join(found)
    assert re.search(must, reading, re.IGNORECASE)
    assert not re.search(must_not, reading, re.IGNORECASE)


@pytest.mark.parametrize(("written", "must"), rows_of("fresh_english.tsv"))
def test_ordinary_english(written, must):
    assert re.search(must, " ‖ ".join(segments(written, split="sentence")), re.IGNORECASE)
