"""Tells a tag that a sentence or code talks about, as in "a <style> tag", from one that is meant as markup.

Reasoning must never be spoken, so a tag counts as markup unless the text around it shows otherwise.
"""

import re

from legato.text.length import CJK
from legato.text.lookahead import Match, Pattern
from legato.text.markup.scanner import Block, Scanner
from legato.text.vocabulary import any_of, word_set

_LOOKAHEAD = 400
"""How far a closing tag is looked for."""
_FENCE_LOOKAHEAD = 1000

_ARTICLES = word_set(
    "a an the each every any another your its tag tags element elements ein eine einem einen einer der die "
    "das dem den un una el la le les une il lo um uma een het balise balises etiqueta etiquetas élément "
    "elemento znacznik тег теге тега 标签 元素"
)
_LEADS = _ARTICLES | word_set(
    "in inside into within with without between of about like as after before until use uses using add adds "
    "called named type write writes emit emits insert remove omit mit zwischen avec dans entre con en"
)
_JOINS = _LEADS | word_set("and or by und oder et ou y o")
_NOUNS = rf"(?i:{any_of('tag tags element elements elemente')})"
_CONTAINERS = word_set("block blocks section sections token tokens marker markers")
_VERBS = word_set("opens starts begins marks means holds contains wraps defines tells goes belongs")
_LINKS = word_set("is are and or to for with in into inside at before after as")

_BEFORE = re.compile(
    rf"(?P<quote>(?<!\S)[\"']|[“‘«(「`])\Z|(?P<word>[^\W\d_]+) \Z|(?P<unspaced>[{CJK}]{{1,2}}) ?\Z"
)
_AFTER = Pattern(
    rf"(?P<quote>[\"'”’»)」`])|(?P<noun>[ -]{_NOUNS}(?!\w))|(?P<unspaced> ?(?:标签|標籤|元素|タグ|要素|태그))"
    r"|(?P<stop>[.,;:!?](?!\S)|[。，？])| (?P<word>\w{1,16}+)(?P<defined> (?:an?|used|how|where)(?!\w))?"
    r"|(?P<end>\s{0,8}+(?![\s\S]))"
)
_CODE_ENDS = Pattern(r"[^`\n]{0,200}+`")
_IS_PROSE = Pattern(rf"[ {CJK}][^{{}}()<>=;\n]{{1,120}}?(?:[.,!?](?!\S)|[。，！？]|(?![\s\S]))")


def is_opening_mentioned(
    scanner: Scanner, match: Match, block: Block | None, name: str, closing: str, *, is_unknown: bool = False
) -> bool:
    """`block` is what the tag would open, if it hides text. `name` and `closing` are patterns.

    A tag that `is_unknown` may be a placeholder, as in `Replace <API_KEY> with yours`.
    """
    if _in_inline_code(scanner, match):
        return True
    if scanner.layout.fenced:
        if block not in (Block.REASONING, Block.CALLS):
            return True
        # Models put real tool calls into fences, and may leave a fence open before their next reasoning.
        first = scanner.search(f"({closing})|```|~~~", match, _FENCE_LOOKAHEAD)
        return first is not None and not first[1]
    before, after = _BEFORE.search(scanner.layout.line[-24:]), scanner.ahead(_AFTER, match)
    if after and (after["noun"] or (after["quote"] and before and before["quote"])):
        return True
    if not _reads_as_a_word(scanner, match, block, before, after, is_unknown):
        return False
    # A closing tag shows that it was markup after all, unless the sentence mentions that too.
    following = scanner.search(f"({closing})|{name}", match, _LOOKAHEAD)
    if not (following and following[1]):
        return True
    last = _BEFORE.search(following.string[max(match.end(), following.start() - 24) : following.start()])
    return last is not None and bool(last["quote"] == "`" or (last["word"] or "").lower() in _JOINS)


def is_lone_tag_mentioned(scanner: Scanner, match: Match, *, expected: bool = False) -> bool:
    """For a closing tag, or one that has no content. `expected` says that it closes no open element."""
    if _in_inline_code(scanner, match):
        return True
    # Look ahead only in mid-phrase, so that a sentence that this tag ends need not wait.
    before = _BEFORE.search(scanner.layout.line[-24:])
    if not before or (before["word"] or "").lower() not in _JOINS:
        return False
    after = scanner.ahead(_AFTER, match)
    return expected or bool(after and after["noun"])


def _in_inline_code(scanner: Scanner, match: Match) -> bool:
    if not scanner.layout.in_code:
        return False
    return match.string[match.start() - 1 : match.start()] == "`" or bool(scanner.ahead(_CODE_ENDS, match))


def _reads_as_a_word(
    scanner: Scanner,
    match: Match,
    block: Block | None,
    before: re.Match[str] | None,
    after: Match | None,
    is_unknown: bool,
) -> bool:
    lead = (before["word"] or before["unspaced"] or "").lower() if before else ""
    if block is Block.CODE and lead and scanner.ahead(_IS_PROSE, match):
        return True
    if after is None:
        return False
    word = after["word"]
    if after["unspaced"] or word in _VERBS or (word == "is" and after["defined"]):
        return True
    if not lead or after["quote"]:
        return False
    if after["stop"] or word in _CONTAINERS:
        return True
    if block or is_unknown:
        return lead in _LEADS or word in _LINKS
    return lead in _ARTICLES and word is not None
