"""WebSocket /tts/websocket: sorts messages into contexts, which speak side by side."""

import asyncio
import contextlib
import uuid
from collections import deque
from collections.abc import AsyncIterator
from typing import Any, NoReturn

from fastapi import WebSocket, status

from legato.errors import InvalidRequestError, LegatoError, OverloadedError, TimedOutError
from legato_gateway.api.cartesia.context import Context
from legato_gateway.api.cartesia.responses import Responses
from legato_gateway.api.draining import StoppingError, stop_between_turns
from legato_gateway.api.server.client_socket import ClientSocket, accept
from legato_gateway.gateway import Conversation, Gateway
from legato_gateway.request import SpeechOptions
from legato_gateway.session.utterance import Utterance

MAX_CONTEXTS = 64
_MAX_ID_CHARS = 256


async def converse(gateway: Gateway, socket: WebSocket) -> None:
    async with accept(socket, gateway.plan.limits) as client, gateway.conversation() as conversation:
        try:
            async with asyncio.TaskGroup() as tasks:
                await _Session(gateway, client, conversation, tasks).run()
        except* TimedOutError:
            pass  # an idle socket closes in the normal way, and the frameworks then open another
        except* StoppingError:
            await client.send(Responses(None).error(StoppingError()))
            client.close_code = status.WS_1001_GOING_AWAY  # Pipecat takes it for a normal close


class _Session:
    def __init__(
        self, gateway: Gateway, client: ClientSocket, conversation: Conversation, tasks: asyncio.TaskGroup
    ) -> None:
        self._gateway = gateway
        self._client = client
        self._conversation = conversation
        self._conversation_is_free = True
        self._tasks = tasks
        self._contexts: dict[str, Context] = {}
        self._running: set[Context] = set()
        """A context gives up its id when it ends, but runs until its last message is sent."""
        self._failed: deque[str] = deque(maxlen=MAX_CONTEXTS)
        """Contexts that failed before their text ended. The rest of it must not open them again."""

    async def run(self) -> NoReturn:
        self._tasks.create_task(self._client.idle.watch(self._is_speaking))
        self._tasks.create_task(stop_between_turns(self._gateway, self._is_speaking))
        while True:
            try:
                message = await self._client.receive()
                context_id = _context_id(message)
            except LegatoError as error:
                await self._client.send(Responses(None).error(error))
            else:
                await self._handle(context_id, message)

    def _is_speaking(self) -> bool:
        return any(context.speaking for context in self._running)

    async def _handle(self, context_id: str, message: dict[str, Any]) -> None:
        cancels = message.get("cancel") is True
        if context_id in self._failed:
            if cancels or not message.get("continue"):
                self._failed.remove(context_id)
        elif cancels:
            await self._stop(context_id)
            if not self._contexts:
                self._client.idle.forget_audio()
        else:
            try:
                (self._contexts.get(context_id) or self._begin(context_id, message)).add(message)
            except LegatoError as error:
                await self._stop(context_id)
                await self._fail(context_id, Responses(context_id), error, bool(message.get("continue")))

    def _begin(self, context_id: str, message: dict[str, Any]) -> Context:
        if len(self._running) >= MAX_CONTEXTS:
            raise OverloadedError(f"this socket has its limit of {MAX_CONTEXTS} contexts open")
        context = self._contexts[context_id] = Context(context_id, message, self._gateway, self._client)
        context.task = self._tasks.create_task(self._speak(context_id, context))
        self._running.add(context)
        context.task.add_done_callback(lambda _: self._running.discard(context))
        return context

    async def _speak(self, context_id: str, context: Context) -> None:
        try:
            await context.speak(self._open)
        except LegatoError as error:
            self._contexts.pop(context_id, None)
            await self._fail(context_id, context.responses, error, not context.text.ended.is_set())
        else:
            self._contexts.pop(context_id, None)
            await self._client.send(context.responses.done(context.dropped_chars))

    @contextlib.asynccontextmanager
    async def _open(self, options: SpeechOptions) -> AsyncIterator[Utterance]:
        """Contexts that follow one another are the conversation's turns. Those that overlap are not."""
        if not self._conversation_is_free:
            async with self._gateway.open(options) as speech:
                yield speech
            return
        self._conversation_is_free = False
        try:
            async with self._conversation.open(options) as speech:
                yield speech
        finally:
            self._conversation_is_free = True

    async def _stop(self, context_id: str) -> None:
        """Waits, so that the next context finds the conversation free."""
        if context := self._contexts.pop(context_id, None):
            context.stop()
            await asyncio.wait([context.task])

    async def _fail(self, context_id: str, responses: Responses, error: LegatoError, continues: bool) -> None:
        if continues:
            self._failed.append(context_id)
        await self._client.send(responses.error(error))


def _context_id(message: dict[str, Any]) -> str:
    context_id = message.get("context_id")
    if context_id is None:
        return str(uuid.uuid4())
    if not isinstance(context_id, str) or len(context_id) > _MAX_ID_CHARS:
        raise InvalidRequestError(
            f"context_id must be a string of at most {_MAX_ID_CHARS} characters", param="context_id"
        )
    return context_id
