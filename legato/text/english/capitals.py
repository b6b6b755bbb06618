"""Words in capitals: text that is shouted, and initialisms that look like words."""

import re

from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import word_set

CLASSES = Classes()

_SHORT_WORDS = word_set(
    """
    A I AM AN AS AT BE BY DO GO HE HI IF IN IS IT ME MY NO OF OH ON OR SO TO UP US WE
    ACE ACT ADD AGE AGO AID AIM AIR ALL AND ANT ANY APP ARE ARM ART ASH ASK ATE BAD BAG BAN BAR BAT BAY BED
    BEE BET BID BIG BIN BIT BOW BOX BOY BUG BUS BUT BUY BYE CAB CAN CAP CAR CAT COW CRY CUP CUT DAD DAY DID
    DIE DIG DIM DIP DOG DOT DRY DUE EAR EAT EGG END ERA EYE FAN FAR FAT FAX FED FEE FEW FIT FIX FLU FLY FOG
    FOR FOX FRY FUN GAP GAS GET GOD GOT GUN GUY GYM HAD HAM HAS HAT HER HEY HID HIM HIP HIS HIT HOP HOT HOW
    HUB HUG ICE ILL INK INN ITS JAM JAR JET JOB JOY KEY KID KIT LAB LAP LAW LAY LEG LET LID LIE LIP LOG LOT
    LOW MAD MAN MAP MAT MAX MAY MEN MET MID MIN MIX MOM MUD MUM NAP NET NEW NOR NOT NOW NUT OAK ODD OFF OIL
    OLD ONE OPT OUR OUT OWE OWN PAD PAN PAY PEN PER PET PIE PIG PIT POP POT PRO PUB PUT RAN RAT RAW RED RID
    ROW RUN SAD SAW SAY SEA SEE SET SEX SHE SHY SIR SIT SIX SKI SKY SON SPY SUM SUN TAB TAG TAP TAX TEA TEN
    THE TIE TIP TOE TON TOO TOP TOY TRY TWO USE VAN VIA WAR WAS WAY WEB WET WHO WHY WIN WON WOW YAY YEP YES
    YET YOU ZIP ZOO
    """
)
_SAID_AS_WORDS = word_set(
    """
    PIN RAM ROM SIM GIF LAN WAN VAT CAD DOS MAC LOL REM RAG ARC GEN DEV DOC TAR WAV MIC SUB COM NOM
    JAN FEB MAR JUN AUG SEP OCT NOV DEC MON TUE WED FRI
    ANN AMY BEN BOB DAN DON JIM JOE JON KIM LEE LEO LOS RAY ROY SAM SAN SUE TED TIM TOM
    """
)
_INITIALISMS = word_set(
    "ED ER EV PA PE PO ACLU ADHD ASPCA EEOC ESPN IAEA OECD UCLA UCSD USCIS USDA USPS UUID YMCA"
)
_ALSO_INITIALISMS = word_set("US IT WHO AM OR IN ME HI OH A I")
_RUN_BEFORE = re.compile(r"(?:\b[A-Z][A-Z']*[,:;!]? (?:\d\S* )?){0,6}\Z")
_RUN_AFTER = re.compile(r"(?:[,:;]? (?:\d\S* )?[A-Z][A-Z']*(?!\w)){0,6}")
_LOOKS_LIKE_A_WORD = re.compile(r"[AEIOU]..|.[AEIOUY].|(?:[BCFGPSTW][HLR]|[DS][CKMNPRTW])[AEIOUY]")


@CLASSES.on("A-Z", r"(?<![\w&])([A-Z]{2,24})('[A-Z]{1,2}|'?s)?(?![\w&]|\.[A-Za-z])")
def _capitals(stretch: Stretch, match: re.Match[str]) -> Token | None:
    word, ending = match[1], match[2] or ""
    if _is_a_word(word) and not ending.islower() and _is_shouted(stretch, match):
        return Token(Kind.WORD, match[0].lower() if stretch.tokens else match[0].capitalize())
    if stretch.needs.ipa and not ending.isupper() and _needs_spelling(word):
        return Token(Kind.WORD, ".".join(word) + "'s" * bool(ending))
    return None


def _is_a_word(word: str) -> bool:
    if len(word) < 4:
        return word in _SHORT_WORDS or word in ("DON", "ISN")
    return word not in _INITIALISMS and re.search("[AEIOUY]", word) is not None


def _is_shouted(stretch: Stretch, match: re.Match[str]) -> bool:
    """It stands in a run of words in capitals, and not merely among initialisms, as in `US IT firms`."""
    before, after = _RUN_BEFORE.search(stretch.before(match)), _RUN_AFTER.match(stretch.after(match))
    assert before and after
    if match[1] == "US" and stretch.word_before(match).upper() == "THE":
        return False
    words = [
        word for word in re.findall(r"(?<!')\b[A-Z]+", f"{before[0]}{match[1]}{after[0]}") if _is_a_word(word)
    ]
    sure = [word for word in words if word not in _ALSO_INITIALISMS]
    return len(words) > 1 and bool(sure) and (len(words) > 2 or len(words[0]) > 1)


def _needs_spelling(word: str) -> bool:
    """A model that goes by rules of spelling would say `ETA` as a word. Few words have three letters."""
    if len(word) != 3:
        return word in _INITIALISMS
    return (
        word not in _SHORT_WORDS
        and word not in _SAID_AS_WORDS
        and _LOOKS_LIKE_A_WORD.fullmatch(word) is not None
    )
