"""Words: abbreviations, interjections, and all that is read as it is written."""

import re

from legato.text.common import ipa_token, word_token
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of, word_set, word_table

ABBREVIATIONS, CLASSES = Classes(), Classes()

_TITLES = word_table("""
    Mr=Mister, Mrs=Missus, Ms=Miz, Prof=Professor, Mt=Mount, Ft=Fort, Rev=Reverend, Capt=Captain
    Lt=Lieutenant, Sgt=Sergeant, Col=Colonel, Gen=General, Gov=Governor, Sen=Senator, Rep=Representative
    Pres=President, Maj=Major, Cpl=Corporal, Adm=Admiral, Hon=Honorable, Fr=Father
""")
_ALWAYS = word_table("""
    e.g=for example, i.e=that is, etc=et cetera, vs=versus, approx=approximately, dept=department, jr=Junior
    ltd=Limited, govt=government, appt=appointment, qty=quantity, a.k.a=also known as, et al=and others
""")
_WITH_A_DOT = word_table("""
    cf=compare, sr=Senior, inc=Incorporated, corp=Corporation, bros=Brothers, incl=including, excl=excluding
    misc=miscellaneous, univ=University, assn=Association, avg=average, viz=namely
""")
_BEFORE_NUMBERS = word_table("""
    fig=figure, figs=figures, vol=volume, ch=chapter, p=page, pp=pages, ext=extension, sec=section
    art=article, nos=numbers, eq=equation, para=paragraph, tel=telephone, ca=circa, ver=version
    ref=reference, est=established
""")
_WITH_A_SLASH = word_table("w/o=without, w/=with, b/c=because, n/a=not applicable")
# A model that takes IPA goes by rules of spelling, which give these their letters' names.
_INTERJECTIONS = {
    r"m+-?hm+": "əmhˈʌm",
    r"m{2,}-m{2,}": "ˈʌmʔəm",
    r"m{2,}": "ˈʌmm",
    r"hm|h{2,}m+": "hˈʌm",
    r"hmph+": "hˈʌmf",
    r"s+h{2,}|ss+h": "ʃˈʊʃ",
    r"br{2,}": "bˈɜː",
    r"gr{2,}": "ɡˈɜː",
    r"z{3,}": "zˈiːz",
    r"pf{2,}t?|pft": "pfˈʌt",
    r"aw{2,}": "ˈɔː",
    r"ew{2,}": "ˈiːuː",
}
_PLACES = any_of("in on at inside under within near with here there alone next outside behind alongside")
_BEFORE_LIVE = word_set("is was airs streams plays performs broadcasts its this")
_BEFORE_LIVES = word_set(
    "the our your their my his her its whose these those of for many more most few all both some other two "
    "nine human daily own new real private personal everyday better busy young innocent whole past good "
    "happy long save saves saving cost costs costing change changes changing risk risks risking lose losing "
    "lost take takes taking took improve improves improving transform transforms transforming claim claims "
    "and million"
)


@ABBREVIATIONS.on("A-Z", rf"({any_of(_TITLES)})(?:\.|(?<=Mr|Ms|Mt)|(?<=Mrs))(?= ?[A-Z]| and | &)")
def _title(stretch: Stretch, match: re.Match[str]) -> Token | None:
    return (
        Token(Kind.WORD, _TITLES[match[1]]) if match[0][-1] == "." or stretch.after(match)[0] == " " else None
    )


@ABBREVIATIONS.on(
    "A-Za-z",
    rf"(?ai)({any_of(_ALWAYS)})\b\.?|({any_of(_WITH_A_DOT)})\.|({any_of(_BEFORE_NUMBERS)})\.(?= ?\d)"
    r"|(ext)(?= \d)",
)
def _abbreviation(stretch: Stretch, match: re.Match[str]) -> Token | None:
    if match[1] and match[1].isupper() and match[0][-1] != "." and match[1] != "VS":
        return None
    if match[0] == "VS" and stretch.word_after(match) == "Code":
        return None
    return Token(Kind.WORD, (_ALWAYS | _WITH_A_DOT | _BEFORE_NUMBERS)[match[match.lastindex or 0].lower()])


@ABBREVIATIONS.on("wWbNn", r"(?i)(?:w/o\b|w/(?![^\W\d])|b/c\b|n/a\b)")
def _with_a_slash(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.WORD, _WITH_A_SLASH[match[0].lower()])


@ABBREVIATIONS.on("A-Z", r"([A-Z]{1,3})&([A-Z]{1,3})(?![A-Za-z]{2}|[A-Z])(s\b|'s\b)?")
def _initials_with_and(stretch: Stretch, match: re.Match[str]) -> Token:
    words = f"{'-'.join(match[1])} and {'-'.join(match[2])}" + "'s" * bool(match[3])
    # Before another word, a model that goes by rules would take a last A for the article.
    is_article = stretch.needs.ipa and match[2] == "A" and not match[3] and stretch.word_after(match)
    return Token(Kind.WORD, words + "," * bool(is_article))


@ABBREVIATIONS.on("A-Za-z", r"(?:[A-Za-z]\.){2,}(?:[A-Za-z]\b)?|Ph\.D\b\.?")
def _initials(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.WORD, match[0])


@CLASSES.on(
    "mhsbgzpaeMHSBGZPAE", rf"(?i)(?:{'|'.join(f'({pattern})' for pattern in _INTERJECTIONS)})(?![\w/'])"
)
def _interjection(stretch: Stretch, match: re.Match[str]) -> Token | None:
    is_abbreviation = match[0].lower() == "ssh" or (
        len(match[0]) == 2 and (match[0].isupper() or (match[0] == "mm" and stretch.tokens))
    )
    if not stretch.needs.ipa or is_abbreviation:
        return None
    return ipa_token(list(_INTERJECTIONS.values())[(match.lastindex or 1) - 1])


@CLASSES.on("l", rf"(?<=[\w)] )lives?(?= {_PLACES}\b)")
def _to_live(stretch: Stretch, match: re.Match[str]) -> Token | None:
    """Rules of spelling take this verb for the noun or the adjective, unless its subject is a pronoun."""
    lead = stretch.word_before(match).lower()
    if not stretch.needs.ipa or lead in ("he", "she", "it"):
        return None
    if match[0] == "live" and lead in ("go", "goes", "going", "went", "gone"):
        return ipa_token("lˈaɪv")
    if match[0] == "live":
        is_verb = lead.endswith("s") and not lead.endswith(("ss", "us")) and lead not in _BEFORE_LIVE
    else:
        is_verb = lead not in _BEFORE_LIVES and not lead.endswith(("ed", "ful", "ive"))
        is_verb = is_verb and stretch.last_kind() not in (Kind.NUMBER, Kind.YEAR)
    return ipa_token("lˈɪvz" if match[0] == "lives" else "lˈɪv") if is_verb else None


CLASSES.on(r"^\W_")(word_token)
