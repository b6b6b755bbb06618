"""The loop that offers each character to the rules, and the state that they share."""

import enum
import functools
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import regex

from legato.text.lookahead import Match, Pattern, Undecided
from legato.text.plain import LINE, PARAGRAPH, Mark, Plain
from legato.text.source import Source

LOOKBEHIND = 128
"""The most that a rule may see of what came before."""

_WINDOW = 64
_LONGEST_CLOSING = 48
_RUN = regex.compile(r"[A-Za-z0-9]+|.", regex.DOTALL)

Action = Callable[["Scanner", Match], bool | None]
"""Returns False to pass the text on to the next rule. It must look ahead before it changes anything."""
Guard = Callable[["Scanner"], object]


@dataclass(frozen=True)
class _Rule:
    first: regex.Pattern[str]
    pattern: Pattern
    when: Guard | None
    action: Action


class Rules:
    """The patterns of markup with their handlers, indexed by the characters that can start them."""

    def __init__(self, *groups: "Rules") -> None:
        self._rules: list[_Rule] = [rule for group in groups for rule in group._rules]
        self.starting_with = functools.lru_cache(maxsize=4096)(self._starting_with)

    def on(
        self, first: str, pattern: str = "(?s:.)", when: Guard | None = None
    ) -> Callable[[Action], Action]:
        """`first` is the body of a character class. No rule may start inside a run of letters and digits."""

        def add(action: Action) -> Action:
            self._rules.append(_Rule(regex.compile(f"[{first}]"), Pattern(pattern), when, action))
            return action

        return add

    def drop(self, first: str, pattern: str = "(?s:.)", when: Guard | None = None) -> None:
        self.on(first, pattern, when)(lambda scanner, match: None)

    def _starting_with(self, char: str) -> tuple[_Rule, ...]:
        return tuple(rule for rule in self._rules if rule.first.match(char))


@dataclass
class Layout:
    """Where in a document's structure the scanner is."""

    line: str = ""
    """The end of the current line's plain text."""
    block: str = ""
    """`heading`, `item` or `row`, if the line is one."""
    newlines: int = 0
    """Since the last character that was not white space."""
    announced: bool = False
    """A line that ended in a colon has led to short lines only."""
    next_item: str = ""
    """The label that would continue a list."""
    fenced: bool = False
    in_code: bool = False
    mentioned: str = ""
    """The last tag that was read as its name."""


class Block(enum.Enum):
    """The kinds of hidden block, which differ in how they end if their closing tag never comes."""

    REASONING = enum.auto()
    """Reasoning or a tool call. It lasts as long as its utterance."""
    CALLS = enum.auto()
    """Tool calls whose template has no closing tag. They end at a flush that finds their JSON complete."""
    CODE = enum.auto()
    COMMENT = enum.auto()
    """These two end at `close_markup`."""
    ADDRESS = enum.auto()
    """The address of a link, which is part of a word and ends at a flush."""


@dataclass
class _Hidden:
    block: Block
    closing: re.Pattern[str]
    start: int
    braces: tuple[int, int] = (0, 0)
    """How many have opened, and how many have closed."""

    def braces_after(self, text: str) -> tuple[int, int]:
        return self.braces[0] + text.count("{"), self.braces[1] + text.count("}")

    def ends_at_flush(self, unread: str) -> bool:
        opened, closed = self.braces_after(unread)
        return self.block is Block.ADDRESS or (self.block is Block.CALLS and 0 < opened <= closed)


@dataclass
class Scanner:
    """Walks an utterance's text as it arrives, applies the `Rules`, and writes out the plain text."""

    source: Source
    rules: Rules
    position: int = 0
    plain: Plain = field(default_factory=Plain)
    layout: Layout = field(default_factory=Layout)
    blank: bool = True
    """The utterance has had no text but markup."""
    description: str = ""
    final: bool = False
    """The window reaches a flush."""
    ended: bool = False
    """No text follows that flush."""
    excluded: deque[tuple[int, int]] = field(default_factory=deque)
    """The ranges of the source that hold tags and hidden blocks, in order. They belong to no word."""
    _hidden: _Hidden | None = None
    _window: str = ""
    _window_start: int = 0
    _passage_start: int = 0

    def __post_init__(self) -> None:
        self._passage_start = self.position

    def scan(self, end: int, flushed: bool) -> bool:
        """Go a little way towards `end`. Returns False if nothing more can be decided."""
        began, size = self.position, _WINDOW * (16 if self._hidden else 1)
        while self.position == began < end:
            reach = min(end, began + size)
            self._window_start = max(self._passage_start, began - LOOKBEHIND)
            self._window = self.source.read(self._window_start, reach)
            self.final = flushed and reach == end
            try:
                while self.position < min(reach, began + _WINDOW):
                    self._step(self.position - self._window_start)
            except Undecided:
                if reach == end:
                    break
            size *= 8
        return self.position > began

    def end_passage(self, end: int) -> int:
        """A hidden block, a fence and a tag that the flush cut in two all go on in the next passage.

        Returns how many characters such a block or tag has kept from being spoken so far.
        """
        self.space()
        self.layout = Layout(next_item=self.layout.next_item, fenced=self.layout.fenced)
        if self._hidden and self._hidden.ends_at_flush(self.source.read(self.position, end)):
            self._leave_block(end)
        self._passage_start = self.position
        return end - (self._hidden.start if self._hidden else self.position)

    def close_markup(self, end: int) -> bool:
        """At the flush at `end`, close any fence, style, script or comment. True if that ends a block."""
        self.layout.fenced = False
        if not self._hidden or self._hidden.block not in (Block.CODE, Block.COMMENT):
            return False
        self._leave_block(end)
        self._passage_start = end
        return True

    def _step(self, index: int) -> None:
        if self._hidden:
            self._skip_hidden(self._hidden, index)
            return
        for rule in self.rules.starting_with(self._window[index]):
            if rule.when and not rule.when(self):
                continue
            match = rule.pattern.match(self._window, index, self.final)
            if match and rule.action(self, match) is not False:
                break
        else:
            match = _RUN.match(self._window, index)
            assert match is not None
            self.copy(match)
        self.position = self._window_start + match.end()

    def _skip_hidden(self, hidden: _Hidden, index: int) -> None:
        if closing := hidden.closing.search(self._window, index):
            self._leave_block(self._window_start + closing.end())
            return
        # The end of the window may hold the first half of the closing tag.
        if (end := len(self._window) - _LONGEST_CLOSING) > index:
            self._skip_to(hidden, self._window_start + end)
        raise Undecided

    def _skip_to(self, hidden: _Hidden, end: int) -> None:
        if hidden.block is Block.CALLS:
            hidden.braces = hidden.braces_after(self.source.read(self.position, end))
        if hidden.block is not Block.ADDRESS:
            self.excluded.append((self.position, end))
        self.position = end

    def _leave_block(self, end: int) -> None:
        assert self._hidden is not None
        self._skip_to(self._hidden, end)
        self._hidden = None

    def search(self, pattern: str, match: Match, within: int) -> re.Match[str] | None:
        """Look for a pattern of fixed length in the characters after `match`, in any case."""
        end = match.end() + within
        found = re.compile(pattern, re.IGNORECASE).search(self._window, match.end(), end)
        if not (found or self.final or end <= len(self._window)):
            raise Undecided
        return found

    def exclude(self, match: Match, but: str | int | None = None) -> None:
        """Mark a tag as part of no word. `but` names a group that holds the words between two tags."""
        start, end = match.span()
        spans = [(start, end)] if but is None else [(start, match.start(but)), (match.end(but), end)]
        self.excluded += ((self._window_start + start, self._window_start + end) for start, end in spans)

    def ahead(self, pattern: Pattern, match: Match) -> Match | None:
        return pattern.match(self._window, match.end(), self.final)

    def copy(self, match: Match, group: int | str = 0) -> None:
        self.plain.copy(match[group], self._window_start + match.start(group))
        self._wrote(match[group])

    def put(self, text: str, match: Match, group: int | str = 0) -> None:
        start, end = match.span(group)
        self.plain.put(text, self._window_start + start, self._window_start + end)
        self._wrote(text)

    def mark(self, char: str, mark: Mark, match: Match, group: int | str = 0) -> None:
        self.plain.marks[self._window_start + match.start(group)] = mark
        self.put(char, match, group)

    def space(self, after: Match | None = None) -> None:
        if self.plain.text[-1:] not in ("", " ", LINE, PARAGRAPH):
            position = self._window_start + after.end() if after else self.position
            self.plain.put(" ", position, position)
        if self.layout.line[-1:] not in ("", " "):
            self.layout.line += " "

    def end_block(self, mark: str = LINE) -> None:
        if self.plain.text[-1:] not in ("", mark, PARAGRAPH):
            self.plain.put(mark, self.position, self.position)
        self.layout.line = self.layout.block = ""
        self.layout.in_code = False

    def hide(self, block: Block, closing: str, match: Match) -> None:
        """Skip the opening tag in `match`, and everything up to the end of the pattern `closing`."""
        self.space()
        if block is not Block.ADDRESS:
            self.exclude(match)
        self._hidden = _Hidden(block, re.compile(closing, re.IGNORECASE), self.position)

    def _wrote(self, text: str) -> None:
        self.layout.line = (self.layout.line + text)[-LOOKBEHIND:]
        self.blank = False


def in_prose(scanner: Scanner) -> bool:
    return not (scanner.layout.in_code or scanner.layout.fenced)
