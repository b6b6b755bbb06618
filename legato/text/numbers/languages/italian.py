"""Italian."""

import re

from legato.text.numbers.grammar import FEMININE, MASCULINE, Grammar, named_signs
from legato.text.vocabulary import word_set, word_table


class Italian(Grammar):
    """How numbers are said in Italian."""

    comma, point, to, per, of, out_of, over, versus = "virgola", "punto", "a", "al", "di", "su", "su", "a"
    signs = named_signs("più, meno, per, diviso, uguale a, più o meno, minore di, maggiore di, circa, numero")
    to_after = word_table("da=a, tra=e, fra=e, dal=al, dalle=alle")
    ratings = "stell|punt"
    scores = r"\bvin[ct]|\bperso|battut|pareggi|risultato|vittoria|sconfitta|scala"

    scales = word_table("""
        mila=mila, mln=milione|milioni, mld=miliardo|miliardi, milione=milione|milioni, milioni=milioni
        miliardo=miliardo|miliardi, miliardi=miliardi
    """)
    units = word_table("t=tonnellata|tonnellate, sec=@s, ore=@h, mq=@m², kmq=@km², mc=@m³")
    not_units = r"ha (?!di\b)\w"
    currencies = word_table("$=dollaro|dollari, £=sterlina|sterline, ¥=yen, euro=@€, dollari=@$")
    cents = word_table("EUR USD CHF=centesimo|centesimi, GBP=penny|pence")
    with_cents = "{0} e {1}"

    clock = ("{hour}", "{hour} e {minute}")
    before_times = word_set("alle dalle le ore")
    before_dates = word_set("il dal al del")
    first_day = "primo"

    ordinal_endings = word_table("º=ordinal-masculine, °=ordinal-masculine, ª=ordinal-feminine")
    ranked = "piano|posto|secolo|anno|anniversario|trimestre|semestre|premio|livello|giorno|turno|tempo"
    fractions = word_table("2=mezzo|mezzi")
    with_fraction = "{0} e {1}"
    halves = word_table(f"{MASCULINE}=mezzo, {FEMININE}=mezza")

    codes = (
        r"codice|\bpin\b|\bcap\b|password|\biban\b|numero d(?:i |'|ell')(?:ordine|conto|prenotazione|carta)"
    )
    phones = r"telefon|\btel\b|cellulare|\bfax|chiam|contatt|[mst][iu]o numero"
    labels = word_set(
        "numero pagina capitolo linea binario sala camera stanza livello versione articolo ordine volo"
    )
    not_nouns = word_set(
        "di del della al alla da in su per con tra che se non il la le lo gli ed più meno sono ha"
    )
    feminine = (
        r"(?!problema|programma|sistema|tema)(?:\w+(?:a|[sz]ione|tà)|ore|notte|chiave|classe|parte|foto|mail)"
    )

    def respell(self, words: str, form: str) -> str:
        """A phonemiser gives a long compound only one stress."""
        return re.sub("(mila|mille)\xad(?!e?sim)", r"\1 ", words)

    def part(self, denominator: int) -> str:
        name = self.spell(denominator, "ordinal-masculine")
        return f"{name}|{name[:-1]}i"

    def counts(self, number: int, word: str) -> bool:
        """Before a plural, "ventuno" is as good as "ventun"."""
        return number == 1 and super().counts(number, word)

    def range(self, low: str, high: str, before: str) -> str:
        """A range needs a preposition before it too."""
        return super().range(low, high, before) if before in self.to_after else f"da {low} a {high}"

    def each(self, unit: str) -> str:
        return f"all'{unit}" if unit[:1] in tuple("aeiou") else super().each(unit)
