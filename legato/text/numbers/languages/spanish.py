"""Spanish."""

import re

from legato.text.language import Language
from legato.text.numbers.grammar import FEMININE, MASCULINE, Around, Grammar, named_signs
from legato.text.vocabulary import word_set, word_table

_PESO_REGIONS = word_set("MX AR CL CO UY DO CU")
_UNACCENTED = str.maketrans("áéíóú", "aeiou")


class Spanish(Grammar):
    """How numbers are said in Spanish."""

    comma, point, to, per, of, out_of, over, versus = "coma", "punto", "a", "por", "de", "de", "sobre", "a"
    signs = named_signs(
        "más, menos, por, entre, es igual a, más o menos, menor que, mayor que, aproximadamente, número"
    )
    to_after = word_table("entre=y, del=al")
    ratings = "estrella|punto"
    scores = r"\bgan[óa]|perdi|venci|empat|marcador|resultado|victoria|derrota|escala|proporción"

    scales = word_table("""
        k=mil, M=millón|millones, mil=mil, millón=millón|millones, millones=millones, billón=billón|billones
        billones=billones, mill.=millón|millones, mil millones=mil millones
    """)
    units = word_table("""
        seg=@s, hrs=@h, horas=@h, minutos=@min, cda.=cucharada|cucharadas, cdta.=cucharadita|cucharaditas
    """)
    not_units = r"ha (?!de\b|y\b|en\b)\w"
    currencies = word_table("""
        $=dólar|dólares, £=libra|libras, ¥=yen|yenes, ₩=won|wones, ₹=rupia|rupias, ₡=colón|colones
        R$=real|reales, pesos=peso|pesos, euros=@€, dólares=dólar|dólares, ₧=peseta|pesetas, ptas.=@₧
        kr=corona|coronas
    """)
    cents = word_table("""
        EUR CHF PEN=céntimo|céntimos, USD CAD MXN ARS COP BRL pesos dólares=centavo|centavos
        GBP=penique|peniques
    """)
    with_cents = "{0} con {1}"

    clock, hour_marks = ("{hour}", "{hour} y {minute}"), "h hs hrs horas"
    before_times = word_set("las la")
    before_dates = word_set("el del al día")
    day_and_month, with_year, first_day = "{0} de {1}", "{0} de {1}", "primero"

    ordinal_endings = (
        dict.fromkeys(word_set("º ° ro do to mo vo no"), "ordinal-masculine")
        | dict.fromkeys(word_set("ª ra era da ta ma va na"), "ordinal-feminine")
        | dict.fromkeys(word_set("er ᵉʳ"), "ordinal-masculine-adjective")
    )
    ranked = "piso|lugar|puesto|grado|curso|año|aniversario|trimestre|semestre|congreso|premio"
    before_roman = word_set("siglo siglos capítulo tomo acto fase volumen")
    fractions = word_table("2=medio|medios, 3=tercio|tercios")
    with_fraction = "{0} y {1}"
    halves = word_table(f"{MASCULINE}=medio, {FEMININE}=media")

    codes = (
        r"código|\bpin\b|\bclave\b|contraseña|\bdni\b|\biban\b|localizador"
        r"|termina(?:da)? en|extensión|\bext\b"
        r"|número de (?:pedido|cuenta|reserva|tarjeta|seguimiento|cliente|factura|referencia|serie|póliza)"
    )
    phones = (
        r"teléfono|\btel\b|\btfno|móvil|celular|\bfax|\bll[aá]m|\bmar(?:ca|que)\b|whatsapp|\b[mst][iu] número"
    )
    labels = word_set("""
        número núm página pág capítulo línea puerta sala habitación andén vía paso nivel opción versión
        artículo planta piso canal terminal fila asiento pedido factura vuelo reserva pulse marque presione
        tipo
    """)
    not_nouns = word_set("""
        de del al en es son por para con sin que se no ni más menos los las les nos sus tus mis el la lo le su
        un una unos unas entre hasta desde tras antes después pues si como cuando pero era fue está hay ha
        tiene sobre mientras entonces además tienes puedes estás muchas varias algunas todas
    """)
    feminine = (
        r"(?!(?:día|mapa|planeta|idioma|clima|síntoma|diploma|drama|pijama|atleta|policía|lempira|guion|avión"
        r"|camión|\w*(?:[bltou]ema|grama|[^lpv]ista|[ai]lista))s?\Z|aviones|camiones)"
        r"(?:\w+(?:as?|ión|iones|dad|dades|tud|tudes)|(?:vez|vece|noche|tarde|calle|clase|parte|llave|mujer"
        r"|flor|imagen|imágen|foto|moto|mano|ley|red|nave|torre|serie|fuente|base|fase|frase|especie|luz|luce"
        r"|nuez|nuece)(?:e?s)?)"
    )

    def __init__(self, language: Language) -> None:
        super().__init__(language)
        if language.region in _PESO_REGIONS:
            self.currencies = {**self.currencies, "$": "peso|pesos"}

    def respell(self, words: str, form: str) -> str:
        """CLDR leaves the hundreds before "mil" masculine, and misspells 800th."""
        words = words.replace("\xad", "").replace("octingésim", "octingentésim")
        return re.sub(r"ientos\b(?!.*llon)", "ientas", words) if form == FEMININE else words

    def fraction(self, numerator: int, denominator: int, form: str) -> str:
        if denominator > 100 and len(str(denominator).rstrip("0")) > 1:
            return f"{self.spell(numerator)} sobre {self.spell(denominator)}"
        return super().fraction(numerator, denominator, form)

    def part(self, denominator: int) -> str:
        if denominator <= 10 or denominator % 100 == 0:
            name = self.spell(denominator, "ordinal-masculine").removeprefix("un ").replace(" ", "")
        else:
            stem = (
                self.spell(denominator, MASCULINE).replace(" y ", "i").replace(" ", "").translate(_UNACCENTED)
            )
            name = stem.removesuffix("a") + "avo"
        return f"{name}|{name}s"

    def bare(self, number: int, around: Around) -> str:
        """One o'clock is "la una"."""
        return "una" if (number, around.before) == (1, "la") else super().bare(number, around)

    def ordinal(self, number: int, form: str, around: Around) -> str:
        is_adjective = form == "ordinal-masculine" and self.counts(1, around.after)
        return self.spell(number, f"{form}-adjective" if is_adjective else form)

    def regnal(self, number: int, *, is_queen: bool) -> str:
        form = "ordinal-feminine" if is_queen else "ordinal-masculine"
        return self.spell(number, form) if number <= 10 else self.spell(number)

    def time(self, hour: int, minute: int, hours: str, before: str) -> str:
        if hour <= 12 and minute in (15, 30):
            return f"{self.spell(hour, FEMININE)} y {'cuarto' if minute == 15 else 'media'}"
        return super().time(hour, minute, hours, before)

    def time_of_day(self, hour: int) -> str:
        if hour == 12:
            return "del mediodía"
        return "de la mañana" if 0 < hour < 12 else "de la tarde" if 12 < hour < 20 else "de la noche"
