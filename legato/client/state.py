"""All that a stream does apart from waiting, so that the sync and async clients share it."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import grpc

from legato.client.endpoint import Endpoint
from legato.client.files import AudioWriter
from legato.client.requests import ENCODINGS, Options, options_message, text_request
from legato.client.transcript import Transcript
from legato.client.values import Chunk, FilePath, Format, Outcome, Result, Word
from legato.errors import InvalidRequestError, SynthesisError, UnavailableError
from legato.v1 import speech_pb2 as pb

Response = pb.SynthesizeResponse | pb.SynthesizeLiveResponse
Outgoing = pb.SynthesizeLiveRequest | None
"""None closes the request stream."""

_FORMATS = {encoding: name for name, encoding in ENCODINGS.items()}
_OUTCOMES = {
    pb.OUTCOME_COMPLETE: Outcome.COMPLETE,
    pb.OUTCOME_CAPPED: Outcome.CAPPED,
    pb.OUTCOME_CANCELLED: Outcome.CANCELLED,
}
_BYTES_PER_SAMPLE = {"pcm": 2, "mulaw": 1, "alaw": 1}


class UtteranceState:
    """Follows a call's responses to exactly one end: a result or an error. The first to come stands."""

    def __init__(self, endpoint: Endpoint, call: Any, options: Options, text: str = "") -> None:
        self._endpoint = endpoint
        self._call = call
        self._format: Format = options.get("format") or "pcm"
        self._text_at: float | None = time.perf_counter()
        self._first_audio_s: float | None = None
        self._sample_rate = 0
        self._model: str | None = None
        self._samples = 0
        self._flushes_heard = self._dropped_chars = 0
        self._interrupts: deque[int] = deque()  # each unanswered one, as the number of flushes before it
        self._interrupted = False
        self._skipped_samples = 0
        self._transcript = Transcript() if options.get("word_timestamps") else None
        self._keep_text(text)
        self._finished: pb.Finished | None = None
        self._end: Result | Exception | None = None

    @property
    def result(self) -> Result:
        """How the stream ended. If it failed, this raises the error again."""
        if self._end is None:
            raise RuntimeError("the stream has no result yet: read it to its end, or cancel it")
        if isinstance(self._end, Exception):
            raise self._end
        return self._end

    @property
    def words(self) -> tuple[Word, ...]:
        """The words that begin in the audio read so far. Needs `word_timestamps=True`."""
        return tuple(self._timed().words)

    def heard_text(self, played_s: float, since_s: float = 0.0) -> str:
        """Your text, as far as it has been spoken `played_s` into the stream's audio.

        `since_s` leaves out earlier turns. Needs `word_timestamps=True`, and works after a cancel.
        """
        return self._timed().heard(since_s, played_s)

    def cancel(self) -> None:
        """Stop at once: no further chunk is yielded. Does nothing to a stream that has ended."""
        self._settle(
            Result(
                Outcome.CANCELLED, self._samples, self._sample_rate, self._first_audio_s, model=self._model
            )
        )

    def _timed(self) -> Transcript:
        if self._transcript is None:
            raise RuntimeError("the stream has no word times: ask for them with word_timestamps=True")
        return self._transcript

    def _keep_text(self, text: str) -> None:
        if self._transcript is not None:
            self._transcript.add_text(text)

    def _writer(self, path: FilePath) -> AudioWriter:
        if self._sample_rate:
            raise RuntimeError("cannot save a stream that has been read from: its start is gone")
        return AudioWriter(path, self._format)

    def _is_open(self) -> bool:
        if isinstance(self._end, Exception):
            raise self._end
        return self._end is None

    def _receive(self, response: Response) -> Chunk | None:
        if self._end is not None:
            return None
        self._model = self._model or response.audio.model or None
        match response.WhichOneof("event"):
            # Only bare samples can be skipped: the pieces of a file depend on each other.
            case "audio" if self._interrupts and self._format in _BYTES_PER_SAMPLE:
                self._skipped_samples += len(response.audio.data) // _BYTES_PER_SAMPLE[self._format]
                self._sample_rate = response.audio.format.sample_rate
            case "audio":
                return self._chunk(response.audio)
            case "words" if not self._interrupts:
                self._timed().words.extend(map(self._word, response.words.words))
            case "interrupted":
                self._flushes_heard, self._dropped_chars = self._interrupts.popleft(), 0
            case "flushed" if isinstance(response, pb.SynthesizeLiveResponse):
                self._flushes_heard += 1
                self._dropped_chars = response.flushed.dropped_chars
            case "finished":
                self._finished = response.finished
        return None

    def _call_ended(self, failure: grpc.RpcError | None = None) -> None:
        if self._finished is not None:
            self._settle(self._verdict(self._finished))
        elif failure is not None:
            self._settle(self._endpoint.explain(failure))
        else:
            self._settle(UnavailableError("the server ended the stream before the speech was finished"))

    def _settle(self, end: Result | Exception) -> None:
        if self._end is None:
            self._end = end
            self._call.cancel()

    def _chunk(self, audio: pb.Audio) -> Chunk:
        if self._first_audio_s is None and self._text_at is not None:
            self._first_audio_s = time.perf_counter() - self._text_at
        format = _FORMATS.get(audio.format.encoding, self._format)
        offset = audio.sample_offset - self._skipped_samples
        chunk = Chunk(audio.data, format, audio.format.sample_rate, offset, audio.segment, self._model)
        width = _BYTES_PER_SAMPLE.get(format)
        self._sample_rate = chunk.sample_rate
        self._samples = chunk.offset + (len(chunk.data) // width if width else 0)
        return chunk

    def _word(self, word: pb.Word) -> Word:
        skipped_s = self._skipped_samples and self._skipped_samples / self._sample_rate
        start_s, end_s = word.start_s - skipped_s, word.end_s - skipped_s
        return Word(word.text, start_s, end_s, word.text_start, word.text_end, word.estimated)

    def _verdict(self, finished: pb.Finished) -> Result | Exception:
        outcome = _OUTCOMES.get(finished.outcome)
        if outcome is None:
            return SynthesisError(
                f"the stream ended with outcome {finished.outcome}, which this SDK predates"
            )
        if outcome is not Outcome.CANCELLED and not self._sample_rate and not self._interrupted:
            return SynthesisError("the stream finished without any audio")
        return Result(
            outcome,
            finished.samples - self._skipped_samples,
            self._sample_rate,
            self._first_audio_s,
            finished.seed,
            finished.request_id,
            dropped_chars=finished.dropped_chars,
            model=finished.model or None,
        )


class LiveState(UtteranceState):
    """Adds the sending side. Nothing here blocks: messages wait in a queue that gRPC drains."""

    def __init__(
        self, endpoint: Endpoint, start: Callable[[], Any], send: Callable[[Outgoing], None], options: Options
    ) -> None:
        send(pb.SynthesizeLiveRequest(options=options_message(options)))
        super().__init__(endpoint, start(), options)
        self._send = send
        self._text_at = None
        self._flushes_sent = 0
        self._text_ended = False

    @property
    def dropped_chars(self) -> int:
        """The length of the hidden block, such as `<think>`, that was open at the last flush answered."""
        return self._dropped_chars

    def push(self, text: str) -> None:
        """Add text, in pieces of any size. Each sentence is spoken as soon as it is whole."""
        self._require_input("push text to")
        request = text_request(text)
        if self._text_at is None:
            self._text_at = time.perf_counter()
        self._keep_text(text)
        self._send(request)

    def flush(self) -> None:
        """Speak the text so far without waiting for the end of its sentence."""
        self._require_input("flush")
        self._flushes_sent += 1
        self._send(pb.SynthesizeLiveRequest(flush=pb.Flush()))

    def interrupt(self) -> None:
        """Barge-in: drop the text and audio so far, and keep the stream for the next turn.

        After `end` there is no next turn, so it cancels.
        """
        if self._text_ended or self._end is not None:
            self.cancel()
            return
        self._interrupted = True
        self._interrupts.append(self._flushes_sent)
        if self._transcript is not None:
            self._transcript.interrupt()
        self._send(pb.SynthesizeLiveRequest(interrupt=pb.Interrupt()))

    def end(self) -> None:
        """No more text will come. The audio runs on to its end."""
        if not self._text_ended and self._end is None:
            self._text_ended = True
            self._send(pb.SynthesizeLiveRequest(end=pb.End()))
            self._send(None)

    def _require_input(self, action: str) -> None:
        if not self._is_open() or self._text_ended:
            cause = "end()" if self._text_ended else "it was cancelled"
            raise InvalidRequestError(f"cannot {action} a stream after {cause}")

    def _settle(self, end: Result | Exception) -> None:
        super()._settle(end)
        self._send(None)  # releases gRPC's reader of the queue
