"""German, in which "one" and the ordinals take their ending from the words around them."""

import re

from legato.text.abbreviations import abbreviations_of
from legato.text.numbers.grammar import (
    COUNTING,
    FEMININE,
    MASCULINE,
    NEUTER,
    STARTS,
    Around,
    Grammar,
    named_signs,
)
from legato.text.numbers.values import WHOLE, whole_of
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import word_set, word_table

_OPENERS = abbreviations_of("de").openers | word_set("Um Zum Zur Falls Anschließend Alle Leider Vielleicht")
_DATIVE = word_set("ab an aus bei in mit nach seit von vor zu unter zwischen")
_ACCUSATIVE = word_set("für um ohne durch gegen über hat habe haben hast noch")
_ADJECTIVE = re.compile(
    r"(?:neu|(?:mittel)?groß|klein|ungelesen|verpasst|weiter|frei|offen|gut|ganz|voll|zusätzlich|kostenlos"
    r"|gehäuft|gestrichen|reif|aktiv|halb|knapp|wichtig)e([mnrs]?)"
)
_NEUTER = re.compile(
    r".*(?:chen|lein|ment|um|jahr|gramm|mal|stück|kind|zimmer|ticket|paket|byte|bit|prozent|pfund|glas|spiel"
    r"|buch|haus|auto|konto|gerät|tor|ei|watt|volt|kilo|quartal|semester|kapitel|geschoss|jahrhundert|brot)"
)
_DETERMINER = re.compile(r"(d|jed|dies|(?:[dkms]?ein|ihr|unser|eur))(ie|as|e[mnrs]?|)")
_CONTRACTIONS = word_set("am im vom zum zur beim")
_BEFORE_YEARS = word_set("jahr jahre jahres seit ab bis anno anfang mitte ende sommer winter herbst frühjahr")
_POSTCODE = r"(?:(?<=\d, )|(?<=\d[a-z], )|(?<=\bD-))(?!\d\d000)\d{5}(?= [A-ZÄÖÜ])"
_LARGEST_ORDINAL = 999_999


class German(Grammar):
    """How numbers are said in German."""

    comma, point, to, per, out_of, over, versus = "Komma", "Punkt", "bis", "pro", "von", "zu", "zu"
    signs = named_signs(
        "plus, minus, mal, geteilt durch, gleich, plus minus, kleiner als, größer als, ungefähr, Nummer"
    )
    to_after = word_table("zwischen=und")
    ratings = "stern|punkt"
    scores = r"gew[aio]nn|verl(?:or|ier)|sieg|endete|ergebnis|steht es|maßstab|verhältnis|niederlage|schlug"

    scales = word_table("""
        k=tausend, Tsd.=tausend, Mio.=Million|Millionen, Mrd.=Milliarde|Milliarden, Million=Million|Millionen
        Millionen=Millionen, Milliarde=Milliarde|Milliarden, Milliarden=Milliarden, Billion=Billion|Billionen
        Billionen=Billionen, million=Million|Millionen, millionen=Millionen, milliarden=Milliarden
    """)
    units = word_table("""
        Min.=@min, Sek.=@s, Std.=@h, Stunden=@h, Minuten=@min, qm=@m², EL=Esslöffel, TL=Teelöffel, Stk.=Stück
        ct=Cent, MWh=Megawattstunde|Megawattstunden, mAh=Milliamperestunde|Milliamperestunden, mV=Millivolt
        mv=@mV
    """)
    currencies = word_table(
        "$=Dollar, £=Pfund, ¥=Yen, CHF=Franken, Fr.=@CHF, Franken=@CHF, Euro=@€, Dollar=@$"
    )
    cents = word_table("EUR USD CAD AUD=Cent, GBP=Penny|Pence, CHF=Rappen")

    clock, hour_form, hour_marks = ("{hour} Uhr", "{hour} Uhr {minute}"), NEUTER, "Uhr h"
    before_times = word_set("um gegen")
    before_dates = word_set("am vom zum dem den der ab bis seit")

    ordinal_endings = word_table("""
        te=ordinal, ter=ordinal-r, tes=ordinal-s, ten=ordinal-n, tem=ordinal-m, ste=ordinal, ster=ordinal-r
        sten=ordinal-n
    """)
    ranked = (
        r"\w*(?:stock|etage|geschoss|og|klasse|platz|liga|auflage|geburtstag|jahrhundert|jahrestag|quartal|advent"
        r"|semester|runde|spieltag|halbzeit|reihe|weltkrieg|lebensjahr|mal|preis|kapitel|satz|versuch|hälfte"
        r"|stelle|linie|generation|ordnung|grades|instanz|sinfonie|schwangerschaftswoche)"
    )
    before_roman = word_set("kapitel band teil akt phase stufe typ")
    fractions = word_table("2=halb|Halbe")
    halves = word_table(f"""
        {FEMININE}=eine halbe, {MASCULINE}=ein halber, {NEUTER}=ein halbes, cardinal-n=einen halben
        cardinal-m=einem halben, cardinal-r=einer halben
    """)

    codes = (
        r"code\b|\bpin\b|\btan\b|\bplz\b|postleitzahl|passwort|kennwort"
        r"|\wnummer\b|\w-?nr\b|\biban\b|endet auf|endziffern|vorwahl"
    )
    phones = r"telefon|\btel\b|\bfax|handy|mobil|hotline|notruf|\bruf|anruf|wähle|erreich|nummer"
    labels = word_set("""
        nummer nr gleis seite kapitel zimmer raum linie platz schritt stufe teil band tor gate terminal halle
        ebene option taste version absatz abs art artikel klasse phase tag woche folge staffel wagen reihe
        bestellung rechnung auftrag ticket flug frage punkt abbildung tabelle typ
    """)
    feminine = (
        r"(?!kunde|.*(?:byte|käse|name|ende)\Z)"
        r".*(?:e|ung|heit|keit|ion|tät|schaft|ur|ik|person|nacht|nachricht|mail|zahl|fahrt|datei|app|sms|zwiebel"
        r"|kartoffel|kapsel|tafel|schachtel|antwort|stadt|frau|tür|uhr|zeit|liga|pizza|nummer|kugel|einheit)"
    )
    long_decimals = 1

    def add_classes(self, classes: Classes) -> None:
        classes.on(r"\d", rf"{STARTS}({WHOLE})\.(?!\d)")(self._dotted_ordinal)
        classes.on(r"\d", _POSTCODE)(lambda _, match: Token(Kind.CODE, self.digits(match[0])))
        classes.on("1", rf"{STARTS}1(?=-[A-ZÄÖÜ]\w{{2}})")(lambda _, match: Token(Kind.WORD, "Ein"))
        classes.on(r"\d", rf"{STARTS}([1-9]\d{{0,3}})(-?(?:ern?|fach\w*|mal|\w+ige[mnrs]?)|x)\b(?! ?\d)")(
            self._compound
        )

    def _dotted_ordinal(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        """The dot may be a full stop, as in `Wählen Sie die 1.`, so an ordinal needs evidence."""
        number, around = whole_of(match[1][:20]), self.around(stretch, *match.span())
        has_article = around.before in _CONTRACTIONS or _DETERMINER.fullmatch(around.before)
        is_ordinal = (
            around.before in ("am", "vom", "zum", "dem", "den")
            or (around.before == "der" and not around.after and number <= 31)
            or (has_article and around.after and around.after not in _OPENERS)
            or re.fullmatch(self.ranked, around.after.lower())
            or re.match(r" ?(?:[-–/,]|bis|und|oder)(?: zum)? ?\d+\.", stretch.after(match))
            or (around.after.islower() and number < 1000)
        )
        if not is_ordinal or number > _LARGEST_ORDINAL:
            return None
        return Token(Kind.ORDINAL, self.spell(number, self._ordinal_form(around)))

    def _compound(self, stretch: Stretch, match: re.Match[str]) -> Token:
        """Such as `80er`, `3-mal` and `20-jährige`."""
        number, ending = int(match[1]), match[2].lstrip("-")
        words = self.year(number) if ending.startswith("er") else self.spell(number, NEUTER)
        return Token(Kind.WORD, words + ("mal" if ending == "x" else ending))

    def _ordinal_form(self, around: Around) -> str:
        before, gender = around.before, self.gender(around.after)
        if before in _CONTRACTIONS or before in ("von", "bis", "und", "oder"):
            return "ordinal-n"
        if before in _DATIVE:
            return "ordinal-r" if gender == FEMININE else "ordinal-m"
        if (found := _DETERMINER.fullmatch(before)) and found[2]:
            is_nominative = found[2] in ("ie", "as", "e") or (
                found[2] == "er" and found[1] in ("d", "jed", "dies") and gender != FEMININE
            )
            return "ordinal" if is_nominative or before in ("jeder", "jedes", "dieses") else "ordinal-n"
        if before in ("ins", "ans", "aufs"):
            return "ordinal"
        return {FEMININE: "ordinal", NEUTER: "ordinal-s", MASCULINE: "ordinal-r"}[gender]

    def respell(self, words: str, form: str) -> str:
        """A phonemiser misreads the joints of a long compound, and gives it only one stress."""
        return re.sub("(hundert|tausend)\xad(?!ste)", r"\1 ", words)

    def part(self, denominator: int) -> str:
        return (
            self.spell(denominator, "ordinal").removeprefix("ein" * (denominator in (100, 1000))) + "l"
        ).capitalize()

    def mixed(self, whole: int, numerator: int, denominator: int, form: str) -> str:
        if denominator == 2:
            return f"{self.spell(whole, NEUTER)}einhalb"
        return super().mixed(whole, numerator, denominator, NEUTER)

    def regnal(self, number: int, *, is_queen: bool) -> str:
        return f"{'die' if is_queen else 'der'} {self.spell(number, 'ordinal').capitalize()}"

    def day(self, number: int, before: str) -> str:
        return self.spell(number, self._ordinal_form(Around(before)))

    def year(self, number: int) -> str:
        return self.spell(number, "numbering-year")

    def bare(self, number: int, around: Around) -> str:
        is_alone = not (self.counts(number, around.after) or around.before in self.labels)
        is_year = around.before in _BEFORE_YEARS or (is_alone and number >= 1400)
        return self.year(number) if 1100 <= number < 2000 and is_year else super().bare(number, around)

    def counts(self, number: int, word: str) -> bool:
        return (word[:1].isupper() and word not in _OPENERS) or _ADJECTIVE.fullmatch(word) is not None

    def form(self, number: int, around: Around) -> str:
        gender = super().form(number, around)
        if number != 1 or gender == COUNTING or around.before in ("die", "der"):
            return COUNTING
        if adjective := _ADJECTIVE.fullmatch(around.after):
            return {"": FEMININE, "n": "cardinal-n", "m": "cardinal-m"}.get(adjective[1], NEUTER)
        if around.after == "Uhr":
            return NEUTER
        if around.before in _DATIVE:
            return "cardinal-r" if gender == FEMININE else "cardinal-m"
        return "cardinal-n" if gender == MASCULINE and around.before in _ACCUSATIVE else gender

    def gender(self, noun: str) -> str:
        gender = super().gender(noun)
        return NEUTER if gender == MASCULINE and _NEUTER.fullmatch(noun.lower()) else gender
