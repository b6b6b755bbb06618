"""Reads an utterance's text as it arrives, and hands it out a segment at a time."""

import functools
import math
import time
from collections import deque
from collections.abc import Mapping

from legato.contract.capabilities import Capabilities
from legato.text import common, english, numbers
from legato.text.boundaries import Boundaries, Boundary
from legato.text.coverage import tie_to_source, written_words
from legato.text.detection import language_of
from legato.text.english.dashes import settle_dashes
from legato.text.language import Language
from legato.text.lexicon import lexicon_classes
from legato.text.markup import Scanner, rules_for
from legato.text.packer import Packer
from legato.text.plain import BREAK, LINE, PARAGRAPH
from legato.text.scripts import foreign_scripts
from legato.text.segment import Ending, Segment
from legato.text.source import Source
from legato.text.tokens import Classes, Stretch
from legato.text.wording import Piece, Written, spoken_pieces, verbatim_pieces

_VERBATIM = Classes(common.MARKS, common.WORDS)
_AFTER_NUMBERS = Classes(common.FOREIGN, common.PUNCTUATION, common.WORDS)


class Reader:
    """Turns an utterance's text into segments.

    The segments depend on the text and its flushes alone, never on how it was pushed.

    `push` and `flush` only buffer, and `pop` looks at little more than the segment that it returns.
    A *passage* is the text between two flushes.
    """

    def __init__(
        self,
        capabilities: Capabilities,
        *,
        split: str = "auto",
        verbatim: bool = False,
        language: str = "",
        lexicon: Mapping[str, str] | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        """`options` holds the request's `instructions` and `extra_params`, for the model's conditions."""
        needs = self._needs = capabilities.text
        self._verbatim = verbatim or any(condition.holds(options or {}) for condition in needs.verbatim_when)
        wants_whole = split == "auto" and any(
            condition.holds(options or {}) for condition in needs.whole_when
        )
        self._split = "none" if wants_whole else split
        self._limit = capabilities.max_segment_chars
        own, stated = Language.parse(capabilities.language), Language.parse(language)
        self._language = Language(stated.code or own.code, stated.region or own.region or needs.region)
        self._spoken_in = self._language.code
        self._classes = _classes(lexicon_classes(tuple((lexicon or {}).items()), needs.ipa), own.code)
        self._boundaries = Boundaries(
            self._language.code, self._limit, holds_tags=bool(needs.tags or needs.tag_patterns)
        )
        self._source = Source()
        self._lost_chars = 0
        self._may_load = True
        self.missing_grammar: Language | None = None
        self._begin()

    def _begin(self) -> None:
        self._scanner = Scanner(self._source, rules_for(self._needs, self._verbatim), self._source.end)
        self._packer = Packer(self._needs, self._limit, self._split)
        self._flushes: deque[int] = deque()
        self._passage_start = self._finished = self._covered = self._source.end
        self.dropped_chars = 0
        """The length of the hidden block that was open at the last flush which `pop` has passed."""
        self._passage_is_blank = True
        self._had_break = self._ended = self.stopped_early = False

    @property
    def pending_chars(self) -> int:
        """Characters pushed that `pop` has not finished with."""
        return self._source.end - self._finished

    @property
    def total_dropped_chars(self) -> int:
        """The length of all the hidden blocks that have not closed, as of that flush."""
        return self._lost_chars + self.dropped_chars

    def push(self, text: str) -> None:
        self._source.append(text)

    def flush(self) -> None:
        """End the passage: what has been pushed is spoken without waiting for more."""
        if (self._flushes[-1] if self._flushes else self._passage_start) < self._source.end:
            self._flushes.append(self._source.end)

    def end(self) -> None:
        """Flush for the last time, so that nothing waits for the rest of a tag."""
        if not self._ended:
            self._ended = True
            self._flushes.append(self._source.end)

    def close_markup(self) -> None:
        """Give up on any open style, script or comment. Call it once `pop` has passed the last flush."""
        if self._scanner.close_markup(self._passage_start):
            self._lost_chars, self.dropped_chars = self.total_dropped_chars, 0

    def discard(self) -> None:
        """Drop the text that has not been handed out. The voice's description and the speaker stay."""
        self._lost_chars = self.total_dropped_chars
        scanner, speaker = self._scanner, self._packer.speaker
        self._begin()
        self._scanner.description, self._scanner.blank = scanner.description, scanner.blank
        self._packer.speaker = speaker
        self._source.forget(self._source.end)

    def pop(self, *, within_s: float = math.inf) -> Segment | None:
        """The next segment; None until more text or a flush comes.

        `within_s` is for an event loop. Pages of markup may hold no speech, so once it has used that much
        processor time it gives None and sets `stopped_early`. It does the same, and sets `missing_grammar`,
        in place of loading a language's grammar: pass that to `numbers.load_grammar` on another thread.
        """
        self._may_load, deadline = within_s == math.inf, time.thread_time() + within_s
        self.stopped_early, self.missing_grammar = False, None
        while not (self._packer.ready or self.stopped_early) and self._read_on():
            self.stopped_early = bool(self.missing_grammar) or (
                not self._packer.ready and time.thread_time() > deadline
            )
        segment = self._packer.ready.popleft() if self._packer.ready else None
        if not (self._packer.ready or self._packer.holding):
            plain = self._scanner.plain
            plain.skip_space()
            waiting = (
                plain.starts[plain.position] if plain.position < len(plain.text) else self._scanner.position
            )
            self._finished = max(waiting, self._passage_start)
        return segment

    def _read_on(self) -> bool:
        """Returns False if that needs more text."""
        if self._cut(final=False):
            return True
        began, self._scanner.ended = self._scanner.position, self._ended and len(self._flushes) == 1
        if self._scanner.scan(self._flushes[0] if self._flushes else self._source.end, bool(self._flushes)):
            self._passage_is_blank = (
                self._passage_is_blank and self._source.read(began, self._scanner.position).isspace()
            )
            return True
        if self._flushes and not self._cut(final=True):
            self._end_passage()
            return True
        return bool(self._flushes)

    def _cut(self, *, final: bool) -> bool:
        plain = self._scanner.plain
        plain.skip_space()
        if plain.position == len(plain.text):
            return False
        boundary = self._boundaries.find(
            plain.text, plain.position, clauses=self._packer.cuts_at_clauses, final=final
        )
        if boundary is None:
            return False
        language = self._language_of(plain.text[plain.position : boundary.end], boundary)
        if not (self._may_load or self._verbatim) and numbers.needs_loading(language):
            self.missing_grammar = language
            return True
        break_s = plain.mark_at(boundary.end - 1).seconds if plain.text[boundary.end - 1] == BREAK else None
        self._had_break |= break_s is not None
        self._packer.description = self._scanner.description
        pieces, words = self._read(boundary, language), self._words_up_to(self._source_end(boundary))
        tie_to_source(pieces, words, plain)
        self._packer.add(pieces, boundary.ending, break_s, goes_on=boundary.forced)
        plain.advance(boundary.end)
        return True

    def _source_end(self, boundary: Boundary) -> int:
        """Where a stretch ends in the source. Markup that touches its end, as in `**Done.**`, is its own."""
        plain, end = self._scanner.plain, boundary.end
        if plain.text[end - 1] in LINE + PARAGRAPH + BREAK:
            return plain.ends[end - 1]
        return (
            max(plain.ends[end - 1], plain.starts[end]) if end < len(plain.text) else self._scanner.position
        )

    def _words_up_to(self, end: int) -> list[Written]:
        words = written_words(self._source, self._covered, end, self._scanner.excluded)
        self._covered = max(self._covered, end)
        self._packer.unreported += words
        return words

    def _read(self, boundary: Boundary, language: Language) -> list[Piece]:
        plain = self._scanner.plain
        stretch = Stretch(plain, plain.text[: boundary.end], plain.position, self._needs, language)
        if self._verbatim:
            _VERBATIM.read(stretch)
            return verbatim_pieces(stretch)
        in_english, before_numbers = self._classes
        if language.code == "en":
            in_english.read(stretch)
            settle_dashes(stretch)
        else:
            numbers.read(stretch, before_numbers, _AFTER_NUMBERS)
        return spoken_pieces(stretch, closes=boundary.ending is not Ending.CUT, pauses=not boundary.last)

    def _language_of(self, text: str, boundary: Boundary) -> Language:
        if self._verbatim:
            return self._language
        if not self._language.code:
            self._spoken_in = language_of(text, so_far=self._spoken_in)
        assumes_english = boundary.last and self._needs.assumed_language == "en"
        return Language(self._spoken_in or "en" * assumes_english, self._language.region)

    def _end_passage(self) -> None:
        self._passage_start = self._flushes.popleft()
        self.dropped_chars = self._scanner.end_passage(self._passage_start)
        self._words_up_to(self._scanner.position)
        self._packer.end_passage(needs_audio=not (self._had_break or self._passage_is_blank))
        self._had_break, self._passage_is_blank = False, True
        self._source.forget(self._scanner.position)


@functools.lru_cache(maxsize=16)
def _classes(lexicon: Classes, models_language: str) -> tuple[Classes, Classes]:
    """All the classes of English, and those that come before the numbers of other languages."""
    scripts = foreign_scripts(models_language)
    return (
        Classes(lexicon, english.MARKS, common.MARKS, scripts, english.CLASSES, common.PUNCTUATION),
        Classes(lexicon, common.MARKS, scripts),
    )
