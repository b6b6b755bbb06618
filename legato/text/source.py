"""The client's text as it was written, addressed in code points from the start of the utterance."""

import io


class Source:
    """A buffer of the client's text, whose start is dropped once it has been read."""

    def __init__(self) -> None:
        self._kept = io.StringIO(newline="")
        self._start = 0
        self.end = 0

    def append(self, text: str) -> None:
        self._kept.seek(self.end - self._start)
        self.end += self._kept.write(text)

    def read(self, start: int, end: int) -> str:
        self._kept.seek(start - self._start)
        return self._kept.read(end - start)

    def forget(self, before: int) -> None:
        """Waits until that frees more than it copies, so that time stays linear."""
        if before - self._start > self.end - before:
            self._kept = io.StringIO(self.read(before, self.end), newline="")
            self._start = before
