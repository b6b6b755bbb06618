"""Inputs that were misread outside English. The patterns in `misread.tsv` are model-labelled.

The setting is `phonemes` for what eSpeak makes of the reader's text, or the model whose front end gets it.
"""

import json
import re
from pathlib import Path

import pytest

from legato.contract.text import TextNeeds
from legato.models.common import espeak
from legato.models.cosyvoice3 import text as cosyvoice3
from legato.models.indextts2 import text as indextts2
from legato.models.voxcpm2 import text as voxcpm2
from tests.support.texts import segments

ROWS = [
    line.split("\t") for line in Path(__file__).with_name("misread.tsv").read_text("utf-8").splitlines()[1:]
]
FRONT_ENDS = {
    "cosyvoice3": (cosyvoice3.NEEDS, cosyvoice3.normalise),
    "indextts2": (indextts2.NEEDS, indextts2.normalise),
    "voxcpm2": (voxcpm2.NEEDS, voxcpm2.target_text),
}


def phonemes(text, language):
    return " ".join(reading.phonemes for reading in espeak.read({"zh": "cmn"}.get(language, language), text))


@pytest.mark.parametrize(
    ("setting", "language", "kind", "written", "must", "must_not"),
    ROWS,
    ids=[f"{row[1]}-{row[2]}" for row in ROWS],
)
def test_it_is_read_rightly(setting, language, kind, written, must, must_not):
    if setting == "phonemes":
        found = segments(json.loads(written), language=language, needs=TextNeeds(ipa=True))
        reading = " ‖ ".join(phonemes(text, language) for text in found)
    else:
        needs, front_end = FRONT_ENDS[setting]
        reading = " ‖ ".join(map(front_end, segments(json.loads(written), language="", needs=needs)))
    assert re.search(must, reading, re.IGNORECASE)
    assert not re.search(must_not, reading, re.IGNORECASE)


@pytest.mark.parametrize(
    ("language", "digits"), [("de", "14"), ("de", "40"), ("de", "800"), ("nl", "800"), ("ru", "40 км")]
)
def test_a_number_sounds_as_well_from_its_word_as_from_its_digits(language, digits):
    (words,) = segments(digits, language=language)
    spelled, written = (re.sub("[ˈˌ ]", "", phonemes(text, language)) for text in (words, digits.split()[0]))
    assert spelled.startswith(written)
