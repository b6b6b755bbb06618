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
_MIN_EVIDENCE = 2
# A word is listed under each language that has it, so that it is evidence only against the others.
_COMMON_WORDS = {
    "de": """
        ab aber alle als am an auch auf aus bei beträgt bin bis bitte danke das dein deine dem den der des die
        du ein eine einem einen einer er es für gegen gibt habe haben hast hat heute ich ihnen ihr ihre im in
        ist jahr jahre kann kommt kostet können lautet mein minuten mit morgen nach nicht noch nur oder pro
        sich sie sind stunden tag tage uhr um und uns unter vom von vor war was werden wie wir wird wurde zu
        zum zur über
    """,
    "es": """
        a al aquí años como con cuesta de del desde día días el en entre es esta este está están fue gracias
        ha hace hasta hay horas hoy la las le llega lo los mañana me mi minutos muy más no nos o para pedido
        pero por precio puede que qué se será si sin son su sus sí también te tengo tiene tienes tu un una
        usted y ya
    """,
    "fr": """
        a ai ans au aux avec avez c ce cette coûte d dans de demain des du elle en entre environ est et fait
        heure heures il ils j je jour jours l la le les ma mais merci mon ne nous on ou par pas plus pour prix
        qu que qui sa se sera son sont sur tu un une vos votre vous y à été être
    """,
    "it": """
        a abbiamo al alla alle anche anni che ci circa con costa da dal dalle dei del della delle di domani e
        giorni gli grazie ha hai ho i il in l la le lo ma mi minuti nel nella non o oggi ore per più prezzo
        questa questo sarà se si sono su sua suo tra tua tuo un una è
    """,
    "pt": """
        a anos ao as até com como custa da das de dia dias do dos e em entre esta este está foi hoje horas há
        já mais me minutos na no nos não o obrigado os ou para pedido pela pelo por preço que se será seu sua
        são tem um uma você à às é
    """,
    "nl": """
        aan al als bedankt bij dagen dat de die dit door een en er graden hebben hebt heeft het hij ik in is
        jaar je jouw kost maar met minuten morgen naar niet nog of om ongeveer ook op per te tot u uur uw van
        vandaag voor was we wij wordt zijn
    """,
    "pl": """
        a ale będzie cena czy dla dni do dziś dziękuję godzinie i jak jest już jutro kosztuje ma masz minut na
        nie o od około oraz po proszę przez roku się są tak to twoje twój w wynosi z za zł że
    """,
    "ru": """
        будет был была в вам вас ваш ваша вы года году до есть ещё за завтра и из или к как мы на не нет около
        он она от по пожалуйста руб рублей с сегодня сейчас составляет спасибо стоит только у уже через что
        это я
    """,
    # Their neighbours, for which we have no rules: a sentence in one of them is taken for none above.
    "ca": """
        a al amb anys de del dels dies el els en està ha hi hores i l la les no o per que són teu un una és
    """,
    "gl": "a anos ao as con custa da de do dous e en hai hoxe non o os para polo que son súa teu un unha é",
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
_OWN_LETTER = {"de": "ß", "es": "[¿¡ñ]", "pt": "[ãõ]", "pl": "[ąęłśźż]", "ru": "[ыэё]"}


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
    scores = {code: _evidence(code, text, words) for code in _WORDS}
    best = max(scores.values())
    leaders = [code for code, score in scores.items() if score == best]
    if (so_far in leaders and best) or (so_far != "en" and best <= 0 and len(words) <= 2):
        return so_far or UNKNOWN
    return leaders[0] if len(leaders) == 1 and best >= max(_MIN_EVIDENCE, len(words) / 6) else UNKNOWN


def _evidence(code: str, text: str, words: list[str]) -> int:
    """A name is no evidence against a language, whatever its letters."""
    if code in _FOREIGN_LETTER and _FOREIGN_LETTER[code].search("".join(filter(str.islower, words))):
        return 0
    has_own_letter = code in _OWN_LETTER and re.search(_OWN_LETTER[code], text) is not None
    return len(_WORDS[code].intersection(map(str.lower, words))) + has_own_letter
