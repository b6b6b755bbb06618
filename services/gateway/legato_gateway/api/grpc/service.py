"""The gRPC service: `legato.v1.Speech`."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import grpc
from google.protobuf.message import DecodeError

from legato.audio.encode import Encoder
from legato.errors import InvalidRequestError, LegatoError
from legato.transport import rpc
from legato.v1 import speech_pb2 as pb
from legato.v1 import speech_pb2_grpc
from legato.version import VERSION
from legato_gateway.api.caller import bearer, client_request_id, read_caller
from legato_gateway.api.catalog import check_model
from legato_gateway.api.delivery import Encoded, encode_events
from legato_gateway.api.grpc.accept_queue import AcceptQueue
from legato_gateway.api.grpc.messages import (
    OUTCOMES,
    read_format,
    read_options,
    write_audio,
    write_voice,
    write_words,
)
from legato_gateway.gateway import Call, Gateway
from legato_gateway.idle import IdleTimer
from legato_gateway.request import Caller, Finished, Flushed, Interrupted, Words

Context: TypeAlias = grpc.aio.ServicerContext
_Response = type[pb.SynthesizeResponse] | type[pb.SynthesizeLiveResponse]


@dataclass
class _Rpc:
    context: Context
    idle: IdleTimer
    caller: Caller
    request_id: str


class SpeechService(speech_pb2_grpc.SpeechServicer):
    def __init__(self, gateway: Gateway, accept_queue: AcceptQueue) -> None:
        self._gateway = gateway
        self._accept_queue = accept_queue

    async def Synthesize(self, request: pb.SynthesizeRequest, context: Context) -> None:
        async with self._answering(context) as call:
            with self._opening(request.options, call) as (session, encoder):
                session.utterance.push(request.text)
                session.utterance.end()
                await self._send(session, encoder, call, pb.SynthesizeResponse)

    async def SynthesizeLive(
        self, requests: AsyncIterator[pb.SynthesizeLiveRequest], context: Context
    ) -> None:
        async with self._answering(context) as call:
            requests = _decodable(requests)
            async with call.idle.waiting("send its first message"):
                first = await anext(requests, pb.SynthesizeLiveRequest(end=pb.End()))
            with self._opening(first.options, call) as (session, encoder):
                reader = asyncio.create_task(_read_live(first, requests, session))
                try:
                    await self._send(session, encoder, call, pb.SynthesizeLiveResponse)
                finally:
                    reader.cancel()

    async def GetInfo(self, request: pb.GetInfoRequest, context: Context) -> pb.GetInfoResponse:
        async with self._answering(context):
            main = self._gateway.plan
            check_model(request.model, main, "model")
            plan, model = main.find_model(request.model) or main, self._gateway.model_info(request.model)
            return pb.GetInfoResponse(
                version=VERSION,
                pipeline=plan.pipeline,
                model=plan.model,
                sample_rate=model.spec.sample_rate,
                max_text_chars=plan.limits.max_text_chars,
                can_clone=model.capabilities.max_speaker_clips > 0,
                needs_reference=model.capabilities.needs_reference,
                takes_instructions=model.capabilities.instructions,
                extra_params=sorted({*model.capabilities.params, *model.capabilities.audio_params}),
                models=[one.name for one in main.served],
            )

    async def ListVoices(self, request: pb.ListVoicesRequest, context: Context) -> pb.ListVoicesResponse:
        async with self._answering(context) as call:
            built_in = [
                pb.Voice(name=voice.name, built_in=True, language=voice.language, model=voice.model)
                for voice in self._gateway.built_in_voices()
            ]
            stored = await self._gateway.stored_voices(call.caller.identity)
            cloner = self._gateway.cloning_model()
            return pb.ListVoicesResponse(voices=[*built_in, *(write_voice(one, cloner) for one in stored)])

    async def AddVoice(self, request: pb.AddVoiceRequest, context: Context) -> pb.AddVoiceResponse:
        async with self._answering(context) as call:
            voice = await self._gateway.add_voice(
                call.caller.identity,
                request.name,
                replace=request.replace,
                shared=request.shared,
                audio=request.reference.audio,
                transcript=request.reference.transcript,
                description=request.description,
                consent=request.consent,
            )
            return pb.AddVoiceResponse(voice=write_voice(voice, self._gateway.cloning_model()))

    async def DeleteVoice(self, request: pb.DeleteVoiceRequest, context: Context) -> pb.DeleteVoiceResponse:
        async with self._answering(context) as call:
            await self._gateway.delete_voice(call.caller.identity, request.name)
            return pb.DeleteVoiceResponse()

    @contextlib.asynccontextmanager
    async def _answering(self, context: Context) -> AsyncIterator[_Rpc]:
        waited_s = self._accept_queue.note_call()
        metadata = {key: value for key, value in context.invocation_metadata() or ()}  # noqa: C416
        key = bearer(str(metadata.get("authorization", "")))
        idle = IdleTimer(self._gateway.plan.limits.idle_timeout_s)
        call = _Rpc(context, idle, Caller(), client_request_id(metadata))
        try:
            call.caller = replace(
                read_caller(self._gateway.keys.identify_key(key), metadata), waited_s=waited_s
            )
            yield call
        except LegatoError as error:
            if error.param == "input":  # the core uses HTTP's name for it
                error.param = "text"
            await rpc.abort(context, error, call.request_id)

    @contextlib.contextmanager
    def _opening(self, options: pb.SpeechOptions, call: _Rpc) -> Iterator[tuple[Call, Encoder]]:
        check_model(options.model, self._gateway.plan, "model")
        has_own_voice = bool(options.references or options.speaker_embedding)
        capabilities = self._gateway.capabilities_for(
            call.caller, options.model, options.voice, has_own_voice=has_own_voice
        )
        new_encoder = read_format(options.format)
        asked = read_options(options, capabilities, call.caller)
        with self._gateway.call() as session, session.speak(asked) as speech:
            call.request_id = speech.request_id
            call.context.set_trailing_metadata(((rpc.REQUEST_ID_KEY, speech.request_id),))
            yield session, new_encoder(speech.sample_rate)

    async def _send(self, session: Call, encoder: Encoder, call: _Rpc, response: _Response) -> None:
        speech, named_model = session.utterance, ""
        async for event in encode_events(session, encoder, speech.sample_rate):
            match event:
                case Encoded():
                    message = response(audio=write_audio(event, encoder))
                    if not named_model:
                        named_model = message.audio.model = session.utterance.model_name
                case Flushed(dropped_chars):
                    message = pb.SynthesizeLiveResponse(flushed=pb.Flushed(dropped_chars=dropped_chars))
                case Words():
                    message = response(words=write_words(event))
                case Interrupted():
                    call.idle.forget_audio()
                    message = pb.SynthesizeLiveResponse(interrupted=pb.Interrupted())
                case Finished(outcome, dropped_chars):
                    finished = pb.Finished(
                        outcome=OUTCOMES[outcome],
                        samples=encoder.samples,
                        seed=speech.seed,
                        request_id=speech.request_id,
                        dropped_chars=dropped_chars,
                        model=session.utterance.model_name,
                    )
                    message = response(finished=finished)
                case _:
                    continue
            audio_s = event.duration_s if isinstance(event, Encoded) else 0.0
            try:
                async with call.idle.waiting("read its audio", audio_s):
                    await call.context.write(message)
            except grpc.aio.InternalError:  # the client hung up while the write waited for it
                return


async def _decodable(
    requests: AsyncIterator[pb.SynthesizeLiveRequest],
) -> AsyncIterator[pb.SynthesizeLiveRequest]:
    try:
        async for request in requests:
            yield request
    except DecodeError:
        raise InvalidRequestError("a message is not a valid SynthesizeLiveRequest") from None


async def _read_live(
    first: pb.SynthesizeLiveRequest,
    rest: AsyncIterator[pb.SynthesizeLiveRequest],
    session: Call,
) -> None:
    """Reads on past `end`, because a `cancel` or an `interrupt` may follow it."""
    try:
        request = await anext(rest, None) if first.HasField("options") else first
        while request is not None:
            speech = session.utterance
            match request.WhichOneof("message"):
                case "cancel":
                    speech.cancel()
                    return
                case "interrupt":
                    session.interrupt()
                case None:
                    raise InvalidRequestError(
                        "a message is empty, or of a kind that this server does not know"
                    )
                case "options":
                    raise InvalidRequestError(
                        "options must be the first message, and come once", param="options"
                    )
                case kind if speech.text_ended:
                    raise InvalidRequestError(f"{kind} came after end", param=kind)
                case "text":
                    speech.push(request.text)
                case "flush":
                    speech.flush()
                case "end":
                    speech.end()
            request = await anext(rest, None)
        session.utterance.end()
    except LegatoError as error:
        session.utterance.fail(error)
