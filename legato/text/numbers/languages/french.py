"""French."""

import re

from legato.text.numbers.grammar import FEMININE, MASCULINE, Around, Grammar, named_signs
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import word_set, word_table


class French(Grammar):
    """How numbers are said in French."""

    comma, point, to, per, of, out_of, over, versus = "virgule", "point", "à", "par", "de", "sur", "sur", "à"
    signs = named_signs(
        "plus, moins, fois, divisé par, égale, plus ou moins, inférieur à, supérieur à, environ, numéro"
    )
    to_after = word_table("entre=et, du=au")
    ratings = "étoile|point"
    scores = r"gagn|perdu|battu|impos|victoire|défaite|score|\bnul\b|\bmène"

    scales = word_table("""
        k=mille, M=million|millions, Md=milliard|milliards, Mds=milliards, million=million|millions
        millions=million|millions, milliard=milliard|milliards, milliards=milliard|milliards
    """)
    units = word_table("pi=, mn=@min, sec=@s, Ko=@kB, j=jour|jours")
    not_units = r"(?<=\b[5-9]0)s\b"  # a decade
    currencies = word_table("$=dollar|dollars, £=livre|livres, ¥=yen|yens, euros=@€, euro=@€, dollars=@$")
    cents = word_table("EUR CHF=centime|centimes, USD CAD=cent|cents, GBP=penny|pence")
    with_cents = "{0} et {1}"

    hour_marks = "h H heures"
    before_times = word_set("à vers dès")
    before_dates = word_set("le du au")
    first_day = "premier"

    ordinal_endings = (
        dict.fromkeys(word_set("e è ème eme ième er ᵉ ᵉʳ °"), "ordinal-masculine")
        | dict.fromkeys(word_set("es èmes ers"), "ordinal-masculine-plural")
        | dict.fromkeys(word_set("re ère ere ʳᵉ"), "ordinal-feminine")
        | dict.fromkeys(word_set("res ères"), "ordinal-feminine-plural")
        | word_table("nd=second, de=seconde, nde=seconde")
    )
    ranked = "étage|arrondissement|siècle|place|édition|anniversaire"
    roman_ordinals = "I(?:er|re|ère)|(?!Ie)[IVX]+(?:e|ème|ᵉ)"
    before_roman = word_set("chapitre tome acte phase volume livre titre")
    fractions = word_table("2=demi|demis, 3=tiers, 4=quart|quarts")
    with_fraction = "{0} et {1}"
    halves = word_table(f"{MASCULINE}=un demi, {FEMININE}=une demi")

    codes = (
        r"\bcode\b(?! postal)|\bpin\b|mot de passe|\biban\b|référence|se termin\w+ par"
        r"|numéro de (?:commande|compte|réservation|carte|suivi|client|facture|dossier|série|colis)"
    )
    phones = (
        r"téléphone|\btél\b|portable|\bfax|appel|compos|joindre|joignable|contact|(?:mon|son|[vn]otre) numéro"
    )
    labels = word_set("""
        numéro page chapitre ligne porte salle chambre quai voie étape niveau option version article touche
        terminal rang commande facture dossier vol tapez type
    """)
    not_nouns = word_set("""
        de du des au aux en est sont et ou par pour avec sans sous dans vers sur que qui se ne pas plus moins
        le la les un une ses mes tes nos vos ces nous vous ils elles il elle mais puis après depuis alors si
        était
    """)
    feminine = (
        r"(?!(?:côté|été|comité|traité|député|invité|pâté|comté|musée|lycée|trophée|silence|magazine|domaine"
        r"|capitaine|incendie|génie|parapluie|frère|père|caractère|ministère|critère|mystère|cimetière|stade"
        r"|grade|malade|coude|dimanche|reproche|portefeuille|intervalle|squelette|murmure|gosse|mille)s?\Z)"
        r"(?:\w+(?:[stx]ion|té|ée|ure|tte|[ae]nce|ie|ine|lle|nne|sse|ère|[au]de|aison|che|ise|[^gq]ue)|fois"
        r"|seconde|minute|nuit|page|place|chambre|once|pomme|femme|carte|commande|boîte|pièce|dose|gélule"
        r"|étoile|réunion|table|photo|image|part|tomate|banane|orange|date|erreur|offre|étape|note|lettre"
        r"|visite|sœur|clé|chose|main|voix|fleur|couleur|porte|fenêtre|ligne|zone|finale|langue|marque)s?"
    )

    def add_classes(self, classes: Classes) -> None:
        always = word_table("24=vingt-quatre heures sur vingt-quatre, 7=sept jours sur sept")
        classes.on("27", r"(24(?= ?h)|7(?= ?j)) ?[hj] ?/ ?\1\b")(
            lambda _, match: Token(Kind.WORD, always[match[1]])
        )

    def respell(self, words: str, form: str) -> str:
        """CLDR puts an "et" into 81e and 101e."""
        return re.sub("(quatre-vingt|cent|mille)-et-", r"\1-", words)

    def sign(self, sign: str, stretch: Stretch) -> str:
        """From the word, a phonemiser takes the "plus" of "no more", whose s is silent."""
        return sign if sign == "+" and stretch.needs.ipa else super().sign(sign, stretch)

    def code(self, groups: list[str]) -> str:
        """A number that is written in pairs is read in pairs."""
        if len(groups) < 4:
            return super().code(groups)
        return ", ".join(
            self.spell(int(group)) if len(group) == 2 and group[0] != "0" else self.digits(group)
            for group in groups
        )

    def mixed(self, whole: int, numerator: int, denominator: int, form: str) -> str:
        if denominator == 2:
            return f"{self.spell(whole, form)} et demi"
        return super().mixed(whole, numerator, denominator, form)

    def time(self, hour: int, minute: int, hours: str, before: str) -> str:
        return self.join(hours, self.spell(minute, FEMININE) * (minute > 0))

    def ordinal(self, number: int, form: str, around: Around) -> str:
        if form.startswith("second"):
            return form if number == 2 else self.spell(number, "ordinal-masculine")
        return self.spell(number, form).removeprefix("un ")

    def regnal(self, number: int, *, is_queen: bool) -> str:
        return self.spell(number) if number > 1 else "première" if is_queen else "premier"

    def with_of(self, noun: str) -> str:
        return f"d'{noun}" if noun[0] in "aeéiouh" else f"de {noun}"
