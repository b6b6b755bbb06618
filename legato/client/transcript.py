"""A stream's text and the times of its words, which together say what a listener heard."""

import bisect
import itertools

from legato.client.values import Word


class Transcript:
    """The text that a client has sent, with the times of the words that came back."""

    def __init__(self) -> None:
        self.words: list[Word] = []
        self._pieces: list[str] = []
        self._length = 0
        self._interrupted_at: list[int] = []

    def add_text(self, text: str) -> None:
        self._pieces.append(text)
        self._length += len(text)

    def interrupt(self) -> None:
        self._interrupted_at.append(self._length)

    def heard(self, since_s: float, until_s: float) -> str:
        """A word counts once half of it has played. Text that an interruption dropped is left out."""
        text = "".join(self._pieces)
        words = [word for word in self.words if since_s <= (word.start_s + word.end_s) / 2 <= until_s]
        runs = itertools.groupby(words, lambda word: bisect.bisect(self._interrupted_at, word.text_start))
        spans = (list(run) for _, run in runs)
        return " ".join(text[span[0].text_start : span[-1].text_end] for span in spans)
