"""Which language a text is in, as far as that bears on reading it.

English wording needs evidence. Without any, digits are left to the model, which is never a wrong language.
"""

import re
from dataclasses import dataclass

from legato.text.length import CJK
from legato.text.vocabulary import word_set

_CJK_CHAR = re.compile(f"[{CJK}]")
_WORD = re.compile(r"(?<![\w@./])[^\W\d_]+(?:'[a-z]{1,2})?(?![\w@]|\.\w)")
# Loan words that other languages use daily, such as "code", "ticket" and "total", are in no list.
_ENGLISH = word_set(
    """
    about above according account across add added address after afternoon again ago ahead allow almost along
    already always amount and another answer any anything apples april around arrive arrived arrives ask asked
    available average away back balance because been before behind being below between big birthday booked
    born both bought bring brought building built business but buy call called came can cannot card change
    chapter charge charged cheap children choose city close closed come comes coming confirmed cost costs
    could count cups current customers day days delivered delivery did does doing done down due during each
    early eggs eight ending ends enough enter evening every everything february feet few find first five flour
    found four free friday from full get gets give given goes going gone good got great grew has having hello
    help here high him his hours house how hundred if inches into items its january july june just keep know
    large last later least leave leaves left less let like little live lives long look lost low made make
    makes many march may meet milk minutes monday money month months more morning most much must near need
    needs never new next night nine not nothing now number october off old once one only opens other our out
    own owe paid pay payment people phone please pounds price put reach read ready received remaining right
    road room rose run runs said sales saturday saw say says seconds see sent seven she should since sold some
    something soon speak spent starts stay step still street such sunday sure take takes tell the their them
    then there these they this those three thursday time times today told tomorrow tonight too took try
    tuesday turn two until up upon used using very wait waiting walk wants way wednesday week weeks weighs
    welcome went were will with within without won word words work works world would wrote year years yes
    yesterday yet you your
    """
) - {"april", "come", "card", "may", "rose", "made", "get", "let"}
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
    code: str = ""
    """Empty if the text decides."""
    region: str = ""

    @classmethod
    def parse(cls, tag: str) -> "Language":
        code, *rest = re.split("[-_]", tag.strip().lower())
        return cls(
            {"auto": "", "english": "en", "eng": "en"}.get(code, code), rest[-1].upper() if rest else ""
        )


def is_english(text: str, *, so_far: bool | None) -> bool | None:
    """`so_far` is the verdict on the text before. None means that there is no word to tell by."""
    if _CJK_CHAR.search(text):
        return False
    written = [word for word in _WORD.findall(text) if len(word) > 1 or word in "aIe"]
    words = [word.lower() for word in written]
    if not words:
        return so_far
    sure = sum(word in _ENGLISH or _LOOKS_ENGLISH.fullmatch(word) is not None for word in words)
    shared = sum(word in _SHARED for word in words)
    foreign = sum(word in _FOREIGN or not word.isascii() for word in words)
    if foreign and sure + shared / 2 <= foreign:
        return False
    if so_far:
        return bool(sure or shared) or len(words) == 1
    # A name is no evidence for or against.
    common = sum(word.islower() for word in written)
    return (sure > 0 and 5 * (sure + shared) >= common) or (shared > 1 and 3 * shared >= 2 * len(words))
