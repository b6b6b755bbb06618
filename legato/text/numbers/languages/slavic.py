"""Polish and Russian. A number's ending depends on its case, which we know only after some prepositions."""

import re
from collections.abc import Mapping
from decimal import Decimal

from legato.text.numbers.grammar import FEMININE, MASCULINE, STARTS, Around, Grammar, named_signs
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import word_set, word_table


class _Slavic(Grammar):
    reads_weekdays = False
    genitive: frozenset[str]
    locative: frozenset[str]
    accusative: frozenset[str]
    """The words that a number in each case follows."""
    locative_endings: Mapping[str, str]
    """Patterns that turn a noun's genitive singular, and its adjective's, into the locative plural."""
    accusative_ending: tuple[str, str]
    """From a feminine noun's nominative to its accusative."""
    year_word: Mapping[str, str]
    """The word for "year" and its ordinal's ending, after each preposition but the genitive's."""

    def add_classes(self, classes: Classes) -> None:
        classes.on(r"\d", rf"{STARTS}(1\d{{3}}|20\d\d) ?({self.year_mark})(?!\w)")(self._year)

    def _year(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        number, before = int(match[1]), self.around(stretch, *match.span()).before
        if before in self.year_word:
            form, word = self.year_word[before].split()
            return Token(Kind.DATE, f"{self.ordinal(number, form, Around())} {word}")
        # Alone, the Russian mark of a year is also that of grams.
        return Token(Kind.DATE, self.with_year.format("", self.year(number))) if len(match[2]) > 1 else None

    def bare(self, number: int, around: Around) -> str:
        """A large model reads it in its right case, which we cannot tell."""
        return ""

    def counts(self, number: int, word: str) -> bool:
        return False

    def form(self, number: int, around: Around) -> str:
        gender, is_one = self.gender(around.after), self.locale.plural_form(number) == "one"
        if around.before in self.locative and not is_one:
            return f"{gender}-locative"
        if around.before in self.accusative and is_one and gender == FEMININE:
            return f"{gender}-accusative"
        return gender + "-genitive" * (around.before in self.genitive)

    def inflect(self, names: str, count: int | Decimal, before: str = "") -> str:
        """CLDR has only nominatives, but its "other" is the genitive singular, and "many" the plural."""
        category, singular = self.locale.plural_form(count), super().inflect(names, Decimal("0.5"))
        if before in self.genitive and category != "other":
            return singular if category == "one" else super().inflect(names, 5)
        if before in self.locative and category in ("few", "many"):
            for ending, plural in self.locative_endings.items():
                singular = re.sub(rf"(?<=\w\w){ending}\b", plural, singular, count=1)
            return singular
        name = super().inflect(names, count)
        if before in self.accusative and category == "one":
            return re.sub(rf"{self.accusative_ending[0]}\Z", self.accusative_ending[1], name)
        return name

    def range(self, low: str, high: str, before: str) -> str:
        return super().range(low, high, before) if before in self.to_after else f"{low}-{high}"


_POLISH_ORDINALS = word_table("""
    1=pierwsz, 2=drug, 3=trzec, 4=czwart, 5=piąt, 6=szóst, 7=siódm, 8=ósm, 9=dziewiąt, 10=dziesiąt
    11=jedenast, 12=dwunast, 13=trzynast, 14=czternast, 15=piętnast, 16=szesnast, 17=siedemnast, 18=osiemnast
    19=dziewiętnast, 20=dwudziest, 30=trzydziest, 40=czterdziest, 50=pięćdziesiąt, 60=sześćdziesiąt
    70=siedemdziesiąt, 80=osiemdziesiąt, 90=dziewięćdziesiąt
""")
"""Without their endings."""


class Polish(_Slavic):
    """How numbers are said in Polish."""

    comma, point, to, per, over = "przecinek", "kropka", "do", "za", "na"
    signs = named_signs(
        "plus, minus, razy, przez, równa się, plus minus, mniej niż, więcej niż, około, numer"
    )
    to_after = word_table("od=do")
    scores = "wygra|przegra|wynik|remis|skal"
    genitive = word_set("od do około ok powyżej poniżej bez dla")
    locative, locative_endings = word_set("przy po"), word_table("[ay]=ach, ego=ych")
    accusative, accusative_ending = word_set("za przez na co"), ("(?<=[nt])a", "ę")

    scales = word_table("""
        tys.=tysiąc|tysiące|tysięcy|tysiąca, mln=milion|miliony|milionów|miliona
        mld=miliard|miliardy|miliardów|miliarda
    """)
    units = word_table(
        "funt=, h=godzina|godziny|godzin|godziny, godz.=@h, sek.=@s, gr=grosz|grosze|groszy|grosza"
    )
    currencies = word_table("""
        zł=złoty|złote|złotych|złotego, PLN=@zł, $=dolar|dolary|dolarów|dolara, £=funt|funty|funtów|funta
    """)
    cents = word_table("PLN=grosz|grosze|groszy, EUR USD=cent|centy|centów")

    hour_marks = ""
    before_times = word_set("o godz godzinie godziny")
    with_year, year_mark = "{0} {1} roku", r"(?:roku|r\.?)"
    year_word = word_table("w=ym roku, po=ym roku, przed=ym rokiem")

    codes = r"\bkod|\bpin\b|hasło|pesel|numer (?:zamówienia|konta|karty|przesyłki)"
    phones = r"telefon|\btel\b|dzwo[nń]|numer"
    feminine = (
        r"(?:godzin|minut|\w*sekund|ton|mil|\w*kalori|uncj|stop|koron|hrywn|kilowatogodzin)(?:[aeęyi]|ach)?"
    )

    def ordinal(self, number: int, form: str, around: Around) -> str:
        """CLDR has none for Polish. `form` is an ending; only the last two words of a year take it."""
        hundreds, rest = divmod(number, 100)
        if hundreds and not rest:
            return f"dwutysięczn{form}" if number == 2000 else self.spell(number)
        parts = [rest] if str(rest) in _POLISH_ORDINALS else [rest - rest % 10, rest % 10]
        words = " ".join(_POLISH_ORDINALS[str(part)] + form for part in parts)
        softened = re.sub("(?<=drug)(?:y|(?=e))|(?<=trzec)y?", "i", words)
        return self.join(self.spell(hundreds * 100) * (hundreds > 0), softened)

    def day(self, number: int, before: str) -> str:
        return self.ordinal(number, "ego", Around())

    def year(self, number: int) -> str:
        return self.ordinal(number, "ego", Around())

    def time(self, hour: int, minute: int, hours: str, before: str) -> str:
        is_oblique = before in self.genitive or before in self.before_times or before == "po"
        ending = (
            "ej" if is_oblique else "ą" if before in ("przed", "na", "między", "godziną", "godzinę") else "a"
        )
        words = self.ordinal(hour, ending, Around()) if hour else "zero"
        return self.join(words, "zero" * (0 < minute < 10), self.spell(minute) * (minute > 0))


class Russian(_Slavic):
    """How numbers are said in Russian."""

    comma, point, to, per, over = "запятая", "точка", "до", "за", "на"
    signs = named_signs("плюс, минус, на, разделить на, равно, плюс-минус, меньше, больше, примерно, номер")
    to_after = word_table("от=до")
    scores = "сч[её]т|выигра|проигра|побед|масштаб"
    genitive = word_set("от до около из более менее свыше больше меньше выше ниже без после для порядка")
    locative, locative_endings = word_set("при"), word_table("ля=лях, [аыи]=ах, ого=ых")
    accusative, accusative_ending = word_set("через за на в"), ("(?<=[тдкн])а", "у")

    scales = word_table("""
        тыс.=тысяча|тысячи|тысяч|тысячи, млн.=миллион|миллиона|миллионов|миллиона
        млрд.=миллиард|миллиарда|миллиардов|миллиарда
    """)
    # `с` and `В` are also prepositions.
    units = word_table("""
        с=, сек.=@s, мин.=@min, °С=@°C, кв. м=@m², Гб=@GB, Мб=@MB, кВт·ч=@kWh
        коп.=копейка|копейки|копеек|копейки, л. с.=лошадиная сила|лошадиные силы|лошадиных сил|лошадиной силы
        л.с.=@л. с., ч. л.=чайная ложка|чайные ложки|чайных ложек|чайной ложки
        мес.=месяц|месяца|месяцев|месяца, шт.=штука|штуки|штук|штуки
    """)
    currencies = word_table("""
        ₽=рубль|рубля|рублей|рубля, руб.=@₽, р.=@₽, RUB=@₽, $=доллар|доллара|долларов|доллара
    """)
    cents = word_table("RUB=копейка|копейки|копеек, EUR USD=цент|цента|центов")

    hour_marks = ""
    before_times = word_set("в")
    with_year, year_mark = "{0} {1} года", r"(?:год[ау]|г\.?)"
    year_word = word_table("в=ом году, к=ому году, за=ый год, на=ый год, по=ый год")
    ordinal_endings = word_table("-й=ый, -я=ая, -го=ого, -ом=ом, -му=ому")

    codes = r"\bкод|\bпин|пароль|индекс|номер (?:заказа|сч[её]та|карты)"
    phones = r"телефон|\bтел\b|звон|номер"
    feminine = r"(?:минут|\w*секунд|тонн|тысяч|копе[ей]к|мил|\w*калори|унци|гривн|иен|крон|штук|чайн)\w{0,2}"

    # CLDR's masculine locative leaves the tens in the nominative. The neuter differs from it in nothing else.
    rule_sets = word_table("cardinal-masculine-locative=cardinal-neuter-locative")

    def respell(self, words: str, form: str) -> str:
        return re.sub(r"\Aодн\w+ (?=тысяч)", "", words)

    def decimal(self, whole: int, decimals: str, mark: str, form: str) -> str:
        """As a fraction: "two whole and five tenths"."""
        if len(decimals) > 3:
            return super().decimal(whole, decimals, mark, form)
        case = "-genitive" * form.endswith("-genitive")
        said = []
        for count, stem in ((whole, "цел"), (int(decimals), ("десят", "сот", "тысячн")[len(decimals) - 1])):
            ending = self.inflect("ой|ых" if case else "ая|ых", count)
            said += [self.spell(count, FEMININE + case), stem + ending]
        return self.join(*said)

    def each(self, unit: str) -> str:
        accusative = re.sub(r"а\Z", "у", unit)
        return (
            f"в {accusative}" if unit in ("месяц", "час", "минута", "секунда") else super().each(accusative)
        )

    def ordinal(self, number: int, form: str, around: Around) -> str:
        """`form` is an ending. CLDR's own forms have slips, such as at 40 and the round hundreds."""
        words = self.spell(number, "ordinal-masculine")
        if number % 100 == 0 and (hundreds := number % 1000) > 100:
            stem = self.spell(hundreds, f"{MASCULINE}-genitive")
            return self.join(self.spell(number - hundreds) * (number > 1000), stem + form)
        if form == "ый":
            return words
        if words.endswith("третий"):
            return words[:-2] + ("ья" if form == "ая" else "ье" + form[1:].removeprefix("е"))
        return words[:-2] + form

    def day(self, number: int, before: str) -> str:
        ending = "ое" if before in ("на", "по", "за", "сегодня") else "ому" if before == "к" else "ого"
        return self.ordinal(number, ending, Around())

    def year(self, number: int) -> str:
        return self.ordinal(number, "ого", Around())

    def time(self, hour: int, minute: int, hours: str, before: str) -> str:
        case = (
            "-genitive" if before in self.genitive or before in ("с", "со") else "-dative" * (before == "к")
        )
        if not minute and (before in self.genitive or not case):
            return hours
        zero = "ноль" * (0 < minute < 10)
        return self.join(
            self.spell(hour, MASCULINE + case), zero, self.spell(minute, FEMININE + case) * (minute > 0)
        )
