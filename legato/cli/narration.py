"""Speaks a text as one stream of audio, with a request for each change of voice."""

import itertools
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.util import find_spec

from legato import AudioStream, Chunk, Client, InvalidRequestError, LiveStream, Options, Outcome, Result, Word
from legato.cli.voice_tags import Passage, split_at_voices
from legato.client.values import Format

COMPRESSED = ("mp3", "opus", "aac", "flac")
"""Two files in these formats cannot be joined as they are."""
_NOTHING = re.compile(r"(?:\s|</?(?:speak|p|s)(?: [^<>]*)?>|<\?xml[^<>]*>)*+")


class Narration:
    """Iterate over it for the chunks. Its times and offsets count from the start of the whole text."""

    def __init__(self, client: Client, text: str | Iterable[str], options: Options) -> None:
        self._client, self._source, self._options = client, text, options
        self._format: Format = options.get("format") or "pcm"
        self._pieces: list[str] = []
        self._words: list[Word] = []
        self._results: list[Result] = []
        self._stream: AudioStream | None = None
        self._text_start = 0  # of the request under way
        self._earlier_s = 0.0
        self._text_error: Exception | None = None
        self._next_part: Passage | None = None
        self.duration_s = 0.0
        """Of the audio so far, or up to a chunk less."""

    @property
    def text(self) -> str:
        """As much as has arrived."""
        return "".join(self._pieces)

    @property
    def words(self) -> list[Word]:
        """Those that begin in the audio so far."""
        return [*self._words, *map(self._placed, self._stream.words if self._stream else ())]

    @property
    def reached(self) -> int:
        """Where in the text the last of `words` ends."""
        words = self._stream.words if self._stream else ()
        return self._text_start + (words[-1].text_end if words else 0)

    @property
    def result(self) -> Result:
        """Once all the chunks have been read."""
        results = self._results
        return replace(
            results[0],
            outcome=Outcome.CAPPED if any(result.capped for result in results) else Outcome.COMPLETE,
            samples=sum(result.samples for result in results),
            dropped_chars=sum(result.dropped_chars for result in results),
        )

    def __iter__(self) -> Iterator[Chunk]:
        passages = split_at_voices(self._arriving())
        if isinstance(self._source, str):
            known = list(passages)
            if not known[-1].part:
                return self._relay(self._client.synthesize(self._source, **self._options), 0)
            for voice in dict.fromkeys(passage.voice for passage in known if passage.voice is not None):
                # An unknown name fails now, and not an hour in. This text costs the model nothing.
                self._client.synthesize("...", **self._options_for(voice, "pcm")).read()
            passages = iter(known)
        if self._format in COMPRESSED and find_spec("av") and find_spec("soxr"):
            return self._encoded(passages)
        return self._parts(passages, self._format)

    def _arriving(self) -> Iterator[str]:
        for piece in [self._source] if isinstance(self._source, str) else self._source:
            self._pieces.append(piece)
            yield piece

    def _options_for(self, voice: str | None, format: Format) -> Options:
        options = self._options.copy()
        options["format"] = format
        if voice == "":
            raise InvalidRequestError("a <voice> tag has an empty name")
        if voice is not None:
            options["voice"], options["references"] = voice, None
        if self._results:  # once the speech has begun, a busy server should queue the rest and not refuse it
            first = self._results[0]
            options["sample_rate"] = first.sample_rate
            options["seed"] = first.seed
            options["whole_file"] = True
        return options

    def _parts(self, passages: Iterator[Passage], format: Format) -> Iterator[Chunk]:
        first = next(filter(_has_speech, passages), None)
        if first is None:
            raise InvalidRequestError("the text is blank", param="text")
        while first is not None:
            if self._results and format in COMPRESSED:
                raise InvalidRequestError(
                    f"several voices in one {format} file need the `serve` extra: install it, or write WAV"
                )
            has_header = format == "wav" and self._results
            stream = self._client.live(**self._options_for(first.voice, "pcm" if has_header else format))
            threading.Thread(target=self._feed, args=(stream, first, passages), daemon=True).start()
            yield from self._relay(stream, first.start)
            first = self._next_part

    def _feed(self, stream: LiveStream, first: Passage, passages: Iterator[Passage]) -> None:
        """Push one part, and find where the next begins. It runs on a thread, as standard input may block."""
        self._next_part = None
        try:
            for passage in itertools.chain([first], passages):
                if passage.part == first.part:
                    stream.push(passage.text)
                elif _has_speech(passage):
                    self._next_part = passage
                    stream.flush()  # which gives the last sentence its pause
                    break
            stream.end()
        except Exception as error:
            self._text_error = error
            stream.cancel()

    def _relay(self, stream: AudioStream, text_start: int) -> Iterator[Chunk]:
        self._stream, self._text_start = stream, text_start
        with stream:
            for chunk in stream:
                yield chunk
                samples = len(chunk.data) // 2 if chunk.format in ("pcm", "wav") else 0
                self.duration_s = self._earlier_s + (chunk.offset + samples) / chunk.sample_rate
        if self._text_error:
            raise self._text_error
        self._words += map(self._placed, stream.words)
        self._results.append(stream.result)
        self._earlier_s += stream.result.duration_s
        self._stream, self._text_start, self.duration_s = None, self.reached, self._earlier_s

    def _encoded(self, passages: Iterator[Passage]) -> Iterator[Chunk]:
        """Ask for bare samples, and make one file of them here."""
        from legato.audio.encode import Encoder
        from legato.audio.formats import Encoding

        encoder = None
        for chunk in self._parts(passages, "pcm"):
            encoder = encoder or Encoder(Encoding(self._format), chunk.sample_rate)
            offset = encoder.samples
            yield Chunk(encoder.encode(chunk.data), self._format, encoder.sample_rate, offset, chunk.segment)
        assert encoder is not None
        last = Chunk(encoder.finish(), self._format, encoder.sample_rate, encoder.samples, 0)
        self._results = [replace(self.result, samples=encoder.samples, sample_rate=encoder.sample_rate)]
        yield last

    def _placed(self, word: Word) -> Word:
        by_s, by = self._earlier_s, self._text_start
        start, end = word.text_start + by, word.text_end + by
        return Word(word.text, word.start_s + by_s, word.end_s + by_s, start, end, word.estimated)


def _has_speech(passage: Passage) -> bool:
    return not _NOTHING.fullmatch(passage.text)
