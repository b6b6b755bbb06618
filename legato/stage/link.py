"""A replica's end of its stream with one gateway: commands go to their turns, and replies travel together."""

import asyncio
import dataclasses
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from legato.errors import InvalidRequestError, LegatoError, SynthesisError
from legato.stage.loop import StepLoop
from legato.stage.replica import HEARTBEAT_S, Replica
from legato.stage.turn import StageTurn
from legato.transport import wire
from legato.transport.exchange import Batches
from legato.transport.tracing import Span
from legato.v1 import stages_pb2 as pb

logger = logging.getLogger(__name__)

_MOST_EARLY_COMMANDS = 64


@dataclass(eq=False)
class _Entry:
    turn: StageTurn
    loop: StepLoop
    span: Span
    needs_voice: bool
    early: list[pb.Command] = field(default_factory=list)
    """The gateway sends work without waiting to hear if the voice is needed. That work waits here."""


class Link:
    """Whatever goes wrong with a turn ends that turn alone."""

    def __init__(self, replica: Replica, gateway_id: str) -> None:
        self._replica, self._gateway_id = replica, gateway_id
        self._turns: dict[int, _Entry] = {}
        self._replies: Batches[pb.Reply] = Batches()

    async def run(
        self,
        requests: AsyncIterator[pb.ExchangeRequest],
        write: Callable[[pb.ExchangeResponse], Awaitable[None]],
    ) -> None:
        """Returns when the gateway has hung up."""
        tasks = [
            asyncio.create_task(work) for work in (self._read(requests), self._write(write), self._beat())
        ]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            for number in tuple(self._turns):
                self._close(number)

    async def _read(self, requests: AsyncIterator[pb.ExchangeRequest]) -> None:
        async for request in requests:
            for command in request.commands:
                try:
                    self._obey(command)
                except Exception as error:
                    self._fail(command.turn, error)

    async def _write(self, write: Callable[[pb.ExchangeResponse], Awaitable[None]]) -> None:
        while True:
            await write(pb.ExchangeResponse(replies=await self._replies.take()))

    async def _beat(self) -> None:
        with self._replica.connected(self._gateway_id, self._replies):
            while True:
                self._replies.put(pb.Reply(status=self._replica.status(self._gateway_id)))
                await asyncio.sleep(HEARTBEAT_S)

    def _obey(self, command: pb.Command) -> None:
        match command.WhichOneof("message"):
            case "neighbour":
                self._replica.meet(wire.unpack_neighbour(command.neighbour))
            case "ping":
                self._reply(0, pong=command.ping)
            case "open":
                self._open(command.turn, command.open)
            case "close":
                self._close(command.turn)
            case _:
                # A turn that is missing has failed, and this command crossed the news on the wire.
                if entry := self._turns.get(command.turn):
                    self._give(entry, command)

    def _open(self, number: int, opening: pb.Open) -> None:
        if number in self._turns:
            raise InvalidRequestError(f"turn {number} is open already")
        _, loop = self._replica.serving(opening.configuration_id)
        turn = loop.add(opening)
        turn.gateway_id = self._gateway_id
        turn.reply, turn.fail = partial(self._reply, number), partial(self._fail, number)
        arrays = self._replica.voices.get(turn.voice.key) if turn.voice.key else {}
        turn.voice = dataclasses.replace(turn.voice, arrays=arrays or {})
        span = Span(self._replica.stage, opening.traceparent, request_id=turn.request_id)
        self._turns[number] = _Entry(turn, loop, span, needs_voice=arrays is None)
        self._replies.put(
            pb.Reply(turn=number, opened=pb.Opened(needs_voice=arrays is None)), urgent=arrays is None
        )
        self._replica.announce_turn(turn)

    def _give(self, entry: _Entry, command: pb.Command) -> None:
        turn = entry.turn
        if not entry.needs_voice:
            turn.receive(command)
        elif command.HasField("voice"):
            turn.voice = dataclasses.replace(turn.voice, arrays=wire.unpack_arrays(command.voice))
            self._replica.voices.put(turn.voice.key, turn.voice.arrays, command.voice.ByteSize())
            entry.needs_voice = False
            while entry.early:
                turn.receive(entry.early.pop(0))
        elif len(entry.early) < _MOST_EARLY_COMMANDS:
            entry.early.append(command)
        else:
            raise InvalidRequestError("the voice must follow `open`")

    def _reply(self, number: int, **message: object) -> None:
        self._replies.put(pb.Reply(turn=number, **message))  # type: ignore[arg-type]

    def _fail(self, number: int, error: Exception) -> None:
        if not isinstance(error, LegatoError):
            logger.error("a turn failed", exc_info=error)
            error = SynthesisError(f"the {self._replica.stage} stage failed: {error}")
        self._reply(number, failure=wire.pack_error(error))
        self._close(number, type(error).__name__)

    def _close(self, number: int, failure: str | None = None) -> None:
        if (entry := self._turns.pop(number, None)) is None:
            return
        turn = entry.turn
        entry.loop.remove(turn)
        entry.span.end(failure)
        logger.info("request %s closed after %.3f s", turn.request_id, time.monotonic() - turn.arrived_at)
