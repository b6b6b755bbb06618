"""Tells the language of a sentence from its common words, for a model of several when the request names none.

A verdict needs evidence. Without any, digits are left to the model, which is never a wrong language. Language
identifiers are made for paragraphs: they always name a language, and take longer to load than we may.
"""

import re

from legato.text.language import is_english
from legato.text.vocabulary import word_set

UNKNOWN = "und"

_HAN = re.compile("[\u3400-\u9fff]")
_JAPANESE_OR_KOREAN = re.compile("[\u3040-\u30fa\uac00-\ud7af円]")
_WORD = re.compile(r"(?<![\w@./])[^\W\d_\u3400-\u9fff]+(?![\w@]|\.\w)")
_MIN_EVIDENCE = _MAX_SPELLINGS = 2
# A word is listed under each language that has it, so that it is evidence only against the others.
_COMMON_WORDS = {
    "de": """
        ab aber alle als am an auch auf aus bei bestellung beträgt bin bis bitte danke dann das dein deine dem
        den der des die diese dieser du ein eine einem einen einer er es etwa euro für gegen gibt grad habe
        haben hast hat heute ich ihnen ihr ihre ihrem ihren im in ist jahr jahre kann kein keine kommt kostet
        können lautet mein minuten mit monat morgen nach nicht noch nur oder ohne pro prozent rund schon sehr
        seit sich sie sind stunden tag tage termin uhr um und uns unsere unter vom von vor war waren was
        werden wie wir wird woche wurde wurden zu zum zur zwischen über
    """,
    "es": """
        a ahora al aproximadamente aquí año años cada como con cuando cuesta de del desde donde durante día
        días dólares el en entre es esta este estoy está están euros fue gracias grados ha hace han hasta hay
        he hemos hora horas hoy la las le llega lo los mañana me mes meses mi millones minutos muy más no nos
        nuestra nuestro número o para pedido pero personas por precio puede puedes que quedan qué sale se
        semana será si sin sobre solo son su sus sí también te tengo tiene tienes tras tu tus un una unas unos
        usted y ya
    """,
    "fr": """
        a ai ans au aujourd aux avec avez c ce ces cette chaque chez commande coûte d dans de degrés demain
        depuis des du elle en entre environ est et euros fait fois heure heures hui il ils j je jour jours l
        la le les ma mais merci mois mon ne nos notre nous numéro on ou par pas pendant personnes peut plus
        pour pouvez prix près qu que qui reste sa sans se semaine sera son sont sous sur très tu un une vers
        vos votre vous y à été êtes être
    """,
    "it": """
        a abbiamo al alla alle anche ancora anni che ci circa con costa da dal dalle degli dei del della delle
        di domani dopo e euro fino giorni già gli gradi grazie ha hai ho i il in l la le lo ma mese mi minuti
        molto nel nella non nostro numero o oggi ogni ordine ore per persone più prezzo puoi può questa questo
        sarà se settimana si siamo solo sono su sua sul sulla suo tra tua tuo un una è
    """,
    "pt": """
        a amanhã anos ao apenas após as até cada com como custa da das de dia dias do dos durante e em entre
        esta este está euros foi graus hoje horas há já mais me meses minutos muito mês na no nos nossa nosso
        num numa não número o obrigado ontem os ou para pedido pela pelo pessoas pode por preço que reais se
        semana será seu sobre sua são só tem um uma você à às é
    """,
    "nl": """
        aan al als bedankt bestelling bij dagen dat de deze die dit door een elke en er euro geen graden
        hebben hebt heeft het hier hij ik in is jaar je jouw kan kost kunt maand maar mag mensen met minuten
        morgen na naar niet nog nummer of om ongeveer ons onze ook op per te tijdens tot tussen u uit uur uw
        van vandaag voor was we week wel wij wordt zijn zonder
    """,
    "pl": """
        a ale bardzo bez był była będzie cena czy dla dni do dziękuję dziś godzinie i jak jest jutro już
        kosztuje ma masz miesiąc minut między można na nie numer o od około oraz osób po proszę przez przy
        roku się stopni są tak tego też to twoje twój tylko tym w wynosi z za zamówienie został została zł
        złotych że
    """,
    "ru": """
        без будет был была было в вам вас ваш ваша вашего всего вы года году градусов для дней до есть ещё за
        завтра заказ и из или к как лет между месяц минут можно мы на не нет номер около он она от очень по
        пожалуйста после при руб рублей рубля с сегодня сейчас составляет спасибо стоит только у уже часов
        человек через что это я
    """,
    # Their neighbours, for which we have no rules: a sentence in one of them is taken for none above.
    "ca": """
        comanda costa a al amb anys de del dels dies el els en està ha hi hores i l la les no o per que són
        teu un una és
    """,
    "gl": """
        a anos ao as cada durante euros hora mes número semana sobre con custa da de do dous e en hai hoxe non
        o os para polo que son súa teu un unha é
    """,
    "ro": "a ai al am ani are ce cu de din e este la lei mai nu o ora pe pentru se sunt un în și",
    "af": "aan die dit ek en het in is jou jy met na nie om op sal te tot u uur van vir was word",
    "da": """
        af at av de den der det du e en er et ett for fra för har i ikke jeg med och og om på som til till vi
        är
    """,
    "cs": "a ale do je jsou má máte na nie o od po pre pro se sa to u v ve z za že",
    "hr": "a ali da do i ima imate je kako na ne o od po sa se su to u v za",
    "bg": "в вашата да до е за и из или има имате как лв на не от по с са се това че ще",
    "uk": "в вам вас ваш ваша ви грн до з за завтра на не по та у це через що я як є і",
}
_WORDS = {code: word_set(words) for code, words in _COMMON_WORDS.items()}
_ALPHABETS = {
    "de": "a-zäöüßé",
    "es": "a-záéíóúüñªº",
    "fr": "a-zàâæçéèêëîïôœùûü",
    "it": "a-zàèéìòùªº",
    "pt": "a-záàâãçéêíóôõúªº",
    "nl": "a-zéèëïöü",
    "pl": "a-ząćęłńóśźż",
    "ru": "a-zа-яё",
}
_FOREIGN_LETTER = {code: re.compile(f"[^{letters}μ²³½¼¾]") for code, letters in _ALPHABETS.items()}
_SPELLINGS = {
    "de": r"ß|ü|sch|ung(?:en)?\b|keit|ich\b|äu",
    "es": r"[¿¡]|ñ|ión\b|dad\b|[aeo]rá\b|\w[^qg]ue",
    "fr": r"eau|ez\b|ux\b|è\w|[êâîôû]|ée?s?\b|oi",
    "it": r"zion|gli|cch|zz|ll'|à\b|tt[aeio]\b",
    "pt": r"ã|õ|[nl]h[aeo]|ê",
    "nl": r"ij|aa|oe|uw",
    "pl": r"ł|[ąę]|[śźż]|rz|cz",
    "ru": r"ы|э|ё|ь(?!о)|ого\b|тся\b|ет\b",
}
"""Each counts as a word. In Polish and Russian, whose sentences have few common words, up to two do."""


def language_of(text: str, *, so_far: str) -> str:
    """`so_far` is the verdict on the text before. It is empty until there has been a word to tell by."""
    english = is_english(text, so_far=so_far == "en" if so_far else None)
    if english is None or english:
        return "en" if english else ""
    words = _WORD.findall(text)
    if _JAPANESE_OR_KOREAN.search(text):
        return "ja"
    if han := len(_HAN.findall(text)):
        return so_far if so_far == "ja" else "zh" if 2 * han >= len(words) else UNKNOWN
    scores = _evidence(text, words)
    best = max(scores.values())
    leaders = [code for code, score in scores.items() if score == best]
    if (so_far in leaders and best) or (so_far != "en" and best <= 0 and len(words) <= 2):
        return so_far or UNKNOWN
    return leaders[0] if len(leaders) == 1 and best >= max(_MIN_EVIDENCE, len(words) / 6) else UNKNOWN


def _evidence(text: str, words: list[str]) -> dict[str, int]:
    """For each language. A name is no evidence against one, whatever its letters."""
    found, letters = set(map(str.lower, words)), "".join(filter(str.islower, words))
    scores = {code: len(common & found) for code, common in _WORDS.items()}
    contending = max(scores.values()) - _MAX_SPELLINGS
    for code, foreign_letter in _FOREIGN_LETTER.items():
        if foreign_letter.search(letters):
            scores[code] = 0
        elif scores[code] >= contending:
            spellings = set(re.findall(_SPELLINGS[code], text.lower()))
            scores[code] += min(len(spellings), _MAX_SPELLINGS if code in ("pl", "ru") else 1)
    return scores
