"""Words whose full stop need not end a sentence, by language."""

import functools
from typing import NamedTuple

from legato.text.vocabulary import word_set


class Abbreviations(NamedTuple):
    never_last: frozenset[str]
    """Titles, and others that lead to more. One listed in lower case is found in any case."""
    before_numbers: frozenset[str]
    maybe_last: frozenset[str]
    """These end a sentence if one of `openers` follows."""
    openers: frozenset[str]


def _listed(never_last: str, before_numbers: str, maybe_last: str, openers: str) -> Abbreviations:
    return Abbreviations(*map(word_set, (never_last, before_numbers, maybe_last, openers)))


ENGLISH = _listed(
    "mr mrs Ms Mx Prof Rev Hon Capt Lt Sgt Col Gen Gov Sen Rep Pres Maj Cpl Adm Fr Mt Mme Mlle Sra e.g i.e "
    "vs cf viz Messrs sq cu fl",
    "Rs Est no nos nr n° nº fig figs vol ch sec p pp art ext tel ca apt ste rm eq para ref v ver max min avg "
    "jan feb mar apr jun jul aug sep sept oct nov dec",
    "dr st jr sr etc inc ltd co corp bros ave blvd rd ln ct pl hwy pkwy dept univ assn approx est al ph.d ft "
    "oz lb lbs tsp tbsp qt pt gal yd hr hrs mins yrs incl excl misc appt govt Mon tue tues Wed thu thur "
    "thurs fri Sat Sun",
    "A After All Also An And Are As At Be Because Before But Can Could Did Do Does Don For From Have He Her "
    "Here His How However I If In Is It Its Just Let Many Most My No Not Now On One Our Please See She "
    "Should So Some Thank Thanks That The Their Then There These They This Those To Today We What When Where "
    "Which While Who Why Will With Would Yes You Your",
)
_OTHERS = {
    "de": _listed(
        "Hr Hrn Fr Frl Dr Prof Dipl Ing Mag St Hl bzw ca ggf ggfs inkl exkl zzgl abzgl evtl vgl sog bzgl "
        "bspw insb mind geb gest ehem eigtl allg entspr gem lt einschl z.B d.h u.a v.a i.d.R z.T u.U Fa Fam "
        "zw dt engl franz Abt Bez Az max",
        "Nr Tel Abs Art Bd Kap Abb Tab Str Pl Jan Feb Mär Apr Jun Jul Aug Sep Sept Okt Nov Dez Mo Di Mi Do "
        "Sa So",
        "usw etc Mio Mrd Tsd Std Min Sek Jh Jhd Str Stk Chr ff tägl monatl jährl Mo Di Mi Do Sa MwSt Pkt Co",
        "Aber Als Also Am Auch Auf Bei Bitte Da Danach Danke Dann Das Der Deshalb Die Dies Diese Doch Dort "
        "Du Ein Eine Er Es Für Gut Heute Hier Ich Ihr Ihre Im In Ja Jetzt Man Mein Meine Mit Morgen Nach "
        "Nein Nun Sie So Und Was Wann Warum Wenn Wer Wie Wir Wo",
    ),
    "es": _listed(
        "Sr Sra Srta Sres Sras Dr Dra Dres Dña Prof Profa Lic Lcdo Lcda Ing Arq Gral Sto Sta Av avda Pza "
        "Ctra Blvd ej p.ej aprox dpto depto Excmo Excma Ilmo Mtro Mtra Col Edif EE vs Pdte",
        "núm pág págs art cap tel vol fig apdo no ene feb mar abr jun jul ago sept oct nov dic máx mín",
        "ud uds vd vds etc UU Cía Ltda Hnos izq dcha admón",
        "Ahora Al Así Aquí Con Cuando Cómo De Después El Ella Ellos En Es Esa Ese Eso Esta Este Esto Gracias "
        "Hay Hoy La Las Le Lo Los Luego Me Mi No Nos Para Pero Por Qué Se Si Su Sí También Un Una Y Ya Yo",
    ),
    "fr": _listed(
        "MM Mme Mmes Mlle Mlles Mgr Dr Pr St Ste av apr bd boul env ex cf c.-à-d vs resp dép hab",
        "p pp art chap vol fig tél no janv févr avr juil juill sept oct nov déc réf max min",
        "etc Cie J.-C éd coll",
        "Alors Après Au Avec Ce Cela Ces Cette Dans Elle Elles En Ensuite Et Il Ils Je La Le Les Mais Merci "
        "Mon Non Nous On Oui Par Pour Puis Si Tu Un Une Votre Vous C L J",
    ),
    "it": _listed(
        "sig sigg dott avv ing arch prof geom rag On Egr Gent Spett es cfr",
        "pag art tel vol cap n num",
        "ecc",
        "Il La Le Lo Gli Un Una Io Lui Lei Noi Ma Non Per Poi Questo Questa Se Grazie",
    ),
    "pt": _listed(
        "Sr Sra Srta Dr Dra Prof Profa Eng Av Exmo Exma ex aprox",
        "pág art tel vol cap núm",
        "etc Ltda Cia",
        "O A Os As Um Uma Eu Ele Ela Mas Não Para Por Se Isso Obrigado Você",
    ),
    "nl": _listed(
        "dhr mevr mw dr drs ir mr prof bijv bv o.a d.w.z m.b.t i.p.v ca incl excl resp zgn",
        "nr blz art tel",
        "enz etc",
        "De Het Een Ik Hij Zij Ze Wij We Maar Dat Dit Er Als Dan",
    ),
    "pl": _listed(
        "ul np tzw tj prof mgr inż św wg m.in",
        "godz ok nr tel",
        "tys mln mld godz sek itd itp",
        "To Ten Ta Czy Nie Tak Ale Jest Proszę Dziękuję W Na Po Potem Jeśli",
    ),
    "ru": _listed(
        "ул пр им проф акад тов напр св кв рт",
        "стр рис см тел",
        "др руб коп тыс млн млрд гг мин сек мес шт ст",
        "Он Она Они Мы Я Вы Это Но И А В На",
    ),
}
# A model of several languages may be given any, but must not wait at an English word.
_ENGLISH_WORDS = word_set(
    "On So Do ex gem mind max art rag Mag Min gest sog Gent Tab Mo Di Mi Sa arch dr Dr St ca"
)


@functools.lru_cache(maxsize=32)
def abbreviations_of(language: str) -> Abbreviations:
    if language:
        return _OTHERS.get(language, ENGLISH)
    never_last, before_numbers, maybe_last, openers = ENGLISH
    for other in _OTHERS.values():
        never_last |= other.never_last - _ENGLISH_WORDS - {"Sr"}
        before_numbers |= other.before_numbers - _ENGLISH_WORDS
        maybe_last |= other.maybe_last - _ENGLISH_WORDS
        openers |= other.openers
    return Abbreviations(never_last, before_numbers, maybe_last, openers)
