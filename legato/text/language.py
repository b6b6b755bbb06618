"""Which language a text is in, as far as that bears on reading it.

English wording needs evidence. Without any, digits are left to the model, which is never a wrong language.
"""

import re
from dataclasses import dataclass

from babel.core import get_global

from legato.text.length import CJK
from legato.text.vocabulary import word_set

_LOCALE = re.compile(
    r"(?P<code>[^-_.@]*)(?:[-_][a-z]{3,4}(?![a-z]))*(?:[-_](?P<region>[a-z]{2}|\d{3})(?![a-z]))?"
)
_SAME_LANGUAGE = {"auto": "", "english": "en", "no": "nb"}
"""Beyond CLDR's aliases."""
_CJK_TEXT = re.compile(rf"[{CJK}](?:\s?\d|[。，！？])|\d\s?[{CJK}]|\A\W*[{CJK}]|[{CJK}]{{5}}")
"""More than a name within a sentence."""
_WORD = re.compile(r"(?<![\w@./])[^\W\d_]+(?:'[a-z]{1,2})?(?![\w@]|\.\w)")
# Loan words that other languages use daily, such as "code", "ticket" and "total", are in no list.
_ENGLISH = word_set(
    """
    about above according account across add added address afford after afternoon again ago agree ahead
    airport allow almost along already always amount and another answer any anything apples appointment around
    arrival arrive arrived arrives arriving ask asked available average away back balance battery because
    bedroom been before behind being below between big birthday booked books born both bottle bought boxes
    breakfast bring brought building built business but buy call called came can cancel cannot change chapter
    charge charged cheap cheaper cheese children choose city close closed cloudy coffee comes coming company
    confirmed cooking cost costs could count country cups current customers daily day days degrees delay
    delivered delivery departs departure did does doing done down dozen due during each early easy eggs eight
    either employees empty ending ends enough enter estimate evening every everything february fees feet few
    fifth find first five flight floor flour food found four fourth free friday friend friends from full gets
    give given goes going gone good got great grew growth guess guests has having health heat hello help here
    high him his hour hours house how hundred hundreds if inches includes income increase into items its
    january july june just keep kitchen knew know large last late later least leave leaves leaving left length
    less like little live lives long look lost low make makes many march maybe meet miles milk minutes missing
    monday money month months more morning most much must near nearly need needs neither never new next night
    nights nine not nothing now number numbers october off often old once one only opens orders other others
    our out outside owe own paid pay payment people percent perhaps phone pieces players please pounds price
    put quarter rain rainy reach read ready receipt received refund remaining reminder rent reply results
    revenue right road room rooms run runs said salary sales saturday saw say says scheduled school seat seats
    seconds see sent seven she should since sleep sold some something soon speak spend spent starts stay step
    still street students such sugar sunday sunny sure take takes tax teaspoon tell the their them then there
    these they this those thousand three thursday time times today told tomorrow tonight too took try tuesday
    turn twice two unread until up upon used users using value very wait waiting walk wants way weather
    wednesday week weekly weeks weighs weight welcome went were will with within without won word words work
    works world would write wrong wrote year years yes yesterday yet you your
    """
)
_LOOKS_ENGLISH = re.compile(
    r"(?:wh|th[aioru][a-z])[a-z]+|[a-z]{2,}(?:ght|ness|[^o]ly|[^eou]ed)s?|[a-z]+'(?:t|ll|re|ve|s|m|d)"
)
_SHARED = word_set(
    "a all also am an are as at be by card come do for get go had has have he her i in is it let made may me "
    "my no of on or over so to us use was we"
)
"""English, but common in some other language too."""
_FOREIGN = word_set(
    """
    al alle auf aus avec avez bei bin bir bitte bonjour che ci ciao com como con da dan dank danke dans das
    dat de dein deine del della dem den der des det di die dos du e een ein eine einen el em en er es est et
    está gracias grazie haben hai hallo hast hat hay het ho hola ich ihr ihre ik il im ist je jest kostet la
    las le les los merci mit naar nach nicht nie niet non nous och oder og os par para pas pela por pour que
    se sie sind son sono sont su sur tiene tu uhr um uma un una und une uno uw van ve vom von voor vos votre
    vous wir y yang zijn zu zum zur
    """
)


@dataclass(frozen=True)
class Language:
    """A request's language and region."""

    code: str = ""
    """Empty if the text decides."""
    region: str = ""

    @classmethod
    def parse(cls, tag: str) -> "Language":
        """Takes any spelling of a locale: `nb-NO`, `no_NO.UTF-8` and `nob` are all Norwegian."""
        found = _LOCALE.match(tag.strip().lower())
        assert found is not None
        code = get_global("language_aliases").get(found["code"], found["code"]).partition("_")[0]
        region = (found["region"] or "").upper()
        return cls(_SAME_LANGUAGE.get(code, code), "GB" if region == "UK" else region)


def is_english(text: str, *, so_far: bool | None) -> bool | None:
    """`so_far` is the verdict on the text before. None means that there is no word to tell by."""
    if _CJK_TEXT.search(text):
        return False
    written = [word for word in _WORD.findall(text) if len(word) > 1 or word in "aIe"]
    words = [word.lower() for word in written]
    if not words:
        return so_far
    sure = sum(word in _ENGLISH or _LOOKS_ENGLISH.fullmatch(word) is not None for word in words)
    shared = sum(word in _SHARED or word.endswith("ing") for word in words)
    foreign = sum(word in _FOREIGN or not word.isascii() for word in words)
    if foreign and sure + shared / 2 <= foreign:
        return False
    if so_far:
        return bool(sure or shared) or len(words) == 1
    # A name is no evidence for or against.
    common = sum(word.islower() for word in written)
    if sure:
        return 5 * (sure + shared) >= common
    is_plain = not foreign and len(_SHARED.intersection(words)) > 1
    return shared > 1 and shared >= len(words) * (1 / 2 if is_plain else 2 / 3)
