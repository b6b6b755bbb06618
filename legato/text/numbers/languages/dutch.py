"""Dutch."""

import re

from legato.text.numbers.grammar import COUNTING, FEMININE, MASCULINE, Around, Grammar, named_signs
from legato.text.vocabulary import word_set, word_table


class Dutch(Grammar):
    """How numbers are said in Dutch."""

    comma, point, to, per, out_of, over = "komma", "punt", "tot", "per", "van de", "over"
    signs = named_signs(
        "plus, min, keer, gedeeld door, is, plusminus, kleiner dan, groter dan, ongeveer, nummer"
    )
    to_after = word_table("tussen=en")
    ratings = "ster|punt"
    scores = r"\bwon\b|gewonnen|verlo[or]|uitslag|\bstand\b"

    scales = word_table("mln=miljoen, mld=miljard, miljoen=miljoen, miljard=miljard")
    units = word_table("°=graad|graden, t=ton, u=, uur=@h, sec=@s")  # `u` is "you"
    not_units = r"t/m|min \d+(?! ?s)"
    currencies = word_table("$=dollar, £=pond, ¥=yen, €=euro, euro=@€, dollar=@$")
    cents = word_table("EUR USD=cent")

    clock, hour_marks = ("{hour} uur", "{hour} uur {minute}"), "uur u"
    before_times = word_set("om rond")
    before_dates = word_set("op vanaf")

    ordinal_endings = dict.fromkeys(word_set("e de ste"), "ordinal")
    fractions = word_table("2=half, 4=kwart")
    with_fraction = "{0} en {1}"
    halves = word_table(f"{MASCULINE}=een halve")

    codes = r"(?<!post)code\b|\bpin\b|wachtwoord|\wnummer\b|\biban\b"
    phones = r"telefoon|\btel\b|mobiel|\bbel|bereik|nummer"
    labels = word_set("nummer pagina hoofdstuk lijn spoor kamer zaal stap versie artikel bestelling vlucht")
    not_nouns = word_set("is en of van in op om aan als was voor met te de het tot")
    rule_sets = dict.fromkeys((MASCULINE, FEMININE), COUNTING)

    def respell(self, words: str, form: str) -> str:
        """Without its accents, "een" is the article. A phonemiser misreads the joints of a long compound."""
        return re.sub(r"\been\Z", "één", re.sub("(honderd|duizend)\xad(?!ste)", r"\1 ", words))

    def part(self, denominator: int) -> str:
        return self.spell(denominator, "ordinal")

    def year(self, number: int) -> str:
        if 1100 <= number < 2000:
            return self.join(
                f"{self.spell(number // 100)}honderd", self.spell(number % 100) * (number % 100 > 0)
            )
        return self.spell(number)

    def bare(self, number: int, around: Around) -> str:
        """Up to 2000, quantities are counted in hundreds as years are."""
        return self.year(number)
