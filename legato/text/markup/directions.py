"""Stage directions, such as `[laughter]` and `*sighs*`, which are not read out, and the pauses of any markup.

A model's own rules come first, so a model that can make the sound still gets its tag.
"""

import re

from legato.text.lookahead import Match, Pattern
from legato.text.markup.scanner import Rules, Scanner, in_prose
from legato.text.plain import BREAK, Mark
from legato.text.vocabulary import any_of

RULES = Rules()

_ACTS = any_of(
    "laughs chuckles giggles snickers snorts scoffs sighs groans moans gasps coughs sneezes sniffs sniffles "
    "sobs cries yawns gulps hums whistles whispers shouts mumbles mutters stutters stammers inhales exhales "
    "breathes smiles grins smirks beams winks nods shrugs frowns blushes hesitates pauses thinks ponders "
    "laughing chuckling giggling sighing coughing sobbing crying whispering smiling grinning nodding"
)
_SOUNDS = any_of(
    "laughter laugh chuckle giggle sigh groan gasp cough sneeze sniff sob yawn gulp breath wink shrug "
    "applause"
)
_MOODS = any_of(
    "music noise inaudible crosstalk whisper excited cheerful happy sad angry nervous curious sarcastic "
    "thoughtful surprised softly quietly warmly gently cheerfully excitedly sadly nervously sarcastically "
    "thinking breathing humming singing shouting clapping cheering smile"
)
_GESTURES = (
    r"clear(?:s|ing)? (?:\w{2,5} )?throat|takes a (?:\w{2,8} )?breath|rolls (?:\w{2,5} )?eyes"
    r"|shakes (?:\w{2,5} )?head|raises (?:an )?eyebrows?|leans (?:in|back|forward|closer)"
)
_MANNER = rf"(?:\w{{2,14}}ly|{any_of('a big soft deep long loud light heavy quiet nervous background')}) "
_AFTERWARDS = r"(?: (?:\w{2,14}ly|again|harder|out loud|with \w{2,14}|in \w{2,14}))?"

_DIRECTION = re.compile(
    rf"(?i)(?:{_MANNER}){{0,2}}(?:{_GESTURES}|{_ACTS}|{_SOUNDS}|(?P<mood>{_MOODS})){_AFTERWARDS}"
)
_WORDS = r"(?P<words>[A-Za-z][A-Za-z ,]{1,46}+)"
_STRENGTHS_S = {"none": 0.0, "x-weak": 0.1, "weak": 0.2, "medium": 0.4, "strong": 0.7, "x-strong": 1.2}
_DURATION = re.compile(r"(\d*\.?\d+) ?(ms|milli)?", re.IGNORECASE)
_NEW_SENTENCE = Pattern(r" {0,4}+(?:\p{Lu}|[\r\n]|(?![\s\S]))")


def is_stage_direction(words: str, *, or_mood: bool = False) -> bool:
    found = (_DIRECTION.fullmatch(part) for part in re.split(", | and ", words))
    return all(each and (or_mood or not each["mood"]) for each in found)


@RULES.on("[", rf"(?<!\w)\[{_WORDS}\](?![(\[])", in_prose)
def _bracketed(scanner: Scanner, match: Match) -> bool:
    if is_direction := is_stage_direction(match["words"], or_mood=True):
        scanner.space()
    return is_direction


@RULES.on("*_", rf"(?<![\w*])(\*{{1,2}}|_){_WORDS}\1(?![\w*:])", in_prose)
@RULES.on("(", rf"(?<!\w)\({_WORDS}\)", in_prose)
def _emphasised_or_aside(scanner: Scanner, match: Match) -> bool:
    """Not where the sentence needs the word, as in `She *laughs* at everything`."""
    if not is_stage_direction(match["words"]):
        return False
    line = scanner.layout.line.rstrip()
    if match[0][0] == "(":
        is_direction = not line[-1:].isalnum() or match[0].endswith(("s)", "ly)", "throat)", "laughter)"))
    elif line[-1:].isalnum():
        is_direction = line.split()[-1].lower() not in ("he", "she", "it", "who") and bool(
            scanner.ahead(_NEW_SENTENCE, match)
        )
    else:  # `**Laughter** is the best medicine` begins a sentence
        is_direction = match[0].islower() or bool(scanner.ahead(_NEW_SENTENCE, match) and match[0][1] != "*")
    if is_direction:
        scanner.space()
    return is_direction


@RULES.on("(*", r"(?i)\((?:short |long )?pause\)|\*(?:short |long )?pause\*", in_prose)
def _pause(scanner: Scanner, match: Match) -> bool:
    if scanner.layout.line.rstrip()[-1:].isalnum() or (not scanner.layout.line and match[0][1].isupper()):
        return False  # `Press the second button (pause)`
    add_break(scanner, match)
    return True


def add_break(scanner: Scanner, match: Match, time: str = "", strength: str = "") -> None:
    if duration := _DURATION.match(time[:24]):
        seconds = float(duration[1]) / (1000 if duration[2] else 1)
    else:
        seconds = _STRENGTHS_S.get(strength, _STRENGTHS_S["medium"])
    line = scanner.layout.line
    scanner.mark(BREAK, Mark("", seconds=seconds), match)
    scanner.layout.line = line
