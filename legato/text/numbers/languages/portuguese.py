"""Portuguese."""

from legato.text.numbers.grammar import FEMININE, MASCULINE, Grammar, named_signs
from legato.text.vocabulary import word_set, word_table


class Portuguese(Grammar):
    """How numbers are said in Portuguese."""

    comma, point, to, per, of, out_of, over, versus = "vírgula", "ponto", "a", "por", "de", "de", "por", "a"
    signs = named_signs(
        "mais, menos, vezes, dividido por, igual a, mais ou menos, menor que, maior que, cerca de, número"
    )
    to_after = word_table("entre=e")
    ratings = "estrela|ponto"
    scores = r"ganh|venc[ei]|perde|empat|placar|resultado|vitória|derrota|escala"

    scales = word_table("""
        mil=mil, mi=milhão|milhões, bi=bilhão|bilhões, milhão=milhão, milhões=milhões, bilhão=bilhão
        bilhões=bilhões, mil milhões=mil milhões
    """)
    units = word_table("t=tonelada|toneladas, seg=@s, horas=@h")
    currencies = word_table(
        "R$=real|reais, $=dólar|dólares, US$=@$, £=libra|libras, €=euro|euros, reais=@R$, euros=@€"
    )
    cents = word_table("BRL USD=centavo|centavos, EUR=cêntimo|cêntimos")
    with_cents = "{0} e {1}"

    clock, hour_marks = ("{hours}", "{hour} e {minute}"), "h hs horas"
    before_times = word_set("às das as")
    before_dates = word_set("dia em até")
    day_and_month, with_year, first_day = "{0} de {1}", "{0} de {1}", "primeiro"

    ordinal_endings = word_table("º=ordinal-masculine, °=ordinal-masculine, ª=ordinal-feminine")
    ranked = "andar|lugar|ano|aniversário|trimestre|semestre|prêmio|turno|tempo|dia"
    before_roman = word_set("século séculos capítulo")
    fractions = word_table("2=meio|meios, 3=terço|terços")
    with_fraction = "{0} e {1}"
    halves = word_table(f"{MASCULINE}=meio, {FEMININE}=meia")

    codes = (
        r"código|\bpin\b|senha|\bcep\b|\bcpf\b|protocolo|\biban\b"
        r"|número d[aoe] (?:pedido|conta|reserva|cartão)"
    )
    phones = r"telefone|\btel\b|celular|telemóvel|\bfax|\blig[ua]|whatsapp|[mst]eu número"
    labels = word_set("número página capítulo linha portão sala quarto nível opção versão artigo pedido voo")
    not_nouns = word_set(
        "de do da dos das em no na nos nas ao aos por para com que se os as ou mais menos são mas"
    )
    feminine = (
        r"(?!(?:dia|mapa|problema|programa|sistema|tema|idioma|\w*(?:grama|[^lpv]ista))s?\Z)"
        r"(?:\w+(?:as?|ção|ções|dades?|gem|gens)|(?:vez|noite|tarde|parte|chave|colher|mulher|foto|flor)(?:e?s)?)"
    )

    def part(self, denominator: int) -> str:
        is_ordinal = denominator <= 10 or denominator in (100, 1000)
        return super().part(denominator) if is_ordinal else f"{self.spell(denominator)} avos"
