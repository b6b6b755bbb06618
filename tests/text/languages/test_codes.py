"""Language codes in any spelling, and the region that settles a date."""

import subprocess
import sys

import pytest

from legato.contract.capabilities import Capabilities
from legato.contract.text import TextNeeds
from legato.text import Reader
from legato.text.language import Language


@pytest.mark.parametrize(
    ("spellings", "language"),
    [
        ("no nb NO nob nor", Language("nb")),
        ("no-NO nb_NO no_NO.UTF-8 NB-no", Language("nb", "NO")),
        ("nn", Language("nn")),
        ("zh cmn zho cmn-latn-pinyin zh-Hans", Language("zh")),
        ("en-GB en-gb-x-rp en_UK en-Latn-GB", Language("en", "GB")),
        ("de_DE@euro deu-DE", Language("de", "DE")),
        ("es-419", Language("es", "419")),
        ("iw he", Language("he")),
    ],
)
def test_every_spelling_of_a_locale_names_one_language(spellings, language):
    assert {Language.parse(tag) for tag in spellings.split()} == {language}


@pytest.mark.parametrize(
    ("region", "stated", "spoken"),
    [
        ("US", "", "March fourth"),
        ("GB", "", "April third"),
        ("GB", "en", "April third"),
        ("GB", "en-US", "March fourth"),
    ],
)
def test_a_voices_region_settles_a_date_unless_the_request_names_one(region, stated, spoken):
    reader = Reader(Capabilities(300, language="en", text=TextNeeds(region=region)), language=stated)
    reader.push("03/04/2025")
    reader.flush()
    assert reader.pop().text == f"{spoken}, twenty twenty-five"


def test_a_stage_parses_a_locale_without_loading_the_reader():
    code = "import sys, legato.text.language; assert 'legato.text.reader' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
