"""The vendors' Python SDKs, with their retries off. Audio is asked for as 24 kHz PCM."""

import base64
import re

from cartesia import Cartesia
from deepgram import DeepgramClient, DeepgramClientEnvironment
from deepgram.speak.v1.types import SpeakV1Text
from elevenlabs import ElevenLabs, VoiceSettings

RAW = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}
ONCE = {"max_retries": 0}


def speak(route, url, key, voice, text):
    vendor, how = route.split()
    pieces = {"cartesia": _cartesia, "elevenlabs": _elevenlabs, "deepgram": _deepgram}[vendor]
    heard = list(pieces(how, url, key, voice, text))
    words = "".join(piece for piece in heard if isinstance(piece, str)).split()
    return {"audio": b"".join(p for p in heard if isinstance(p, bytes)), "rate": 24_000, "words": words}


def manage_voices(vendor, url, key, clip):
    """Adds a voice and deletes it. Gives its id, and the key's own voices with it and without."""
    file = ("clip.wav", base64.b64decode(clip), "audio/wav")
    if vendor == "cartesia":
        voices = Cartesia(api_key=key, base_url=url).voices
        made = voices.clone(clip=file, name="Ama", language="en").id

        def own():
            return [voice.id for voice in voices.list(is_owner=True)]
    else:
        voices = ElevenLabs(api_key=key, base_url=url).voices
        made = voices.ivc.create(name="Ama", files=[file]).voice_id

        def own():
            return [voice.voice_id for voice in voices.search().voices if voice.category == "cloned"]

    before = own()
    voices.delete(made)
    return [made, before, own()]


def _tokens(text):
    return re.findall(r"\s?\S{1,4}", text)


def _cartesia(how, url, key, voice, text):
    places = {"base_url": url, "websocket_base_url": url.replace("http", "ws", 1)}
    client = Cartesia(api_key=key, **places, **ONCE)
    voice = {"mode": "id", "id": voice or "6ccbfb76-1fc6-48f7-b71d-91ac6298247b"}
    options = {"model_id": "sonic-3", "voice": voice, "output_format": RAW}
    if how == "http":
        yield client.tts.generate(transcript=text, **options).read()
    elif how == "sse":
        yield from _cartesia_events(client.tts.generate_sse(transcript=text, add_timestamps=True, **options))
    else:
        token = client.access_token.create(grants={"tts": True}, expires_in=60).token
        with Cartesia(token=token, **places).tts.websocket_connect() as connection:
            context = connection.context(add_timestamps=True, **options)
            for token in _tokens(text):
                context.push(token)
            context.no_more_inputs()
            yield from _cartesia_events(context.receive())


def _cartesia_events(events):
    for event in events:
        if event.type == "chunk":
            yield event.audio
        elif event.type == "timestamps":
            yield from (f"{word} " for word in event.word_timestamps.words)
        elif event.type == "error":
            raise RuntimeError(f"{event.status_code} {event.message}")


def _elevenlabs(how, url, key, voice, text):
    speech = ElevenLabs(api_key=key, base_url=url).text_to_speech
    voice = voice or "JBFqnCBsd6RMkjVDRZzb"
    options = {"model_id": "eleven_multilingual_v2", "output_format": "pcm_24000", "request_options": ONCE}
    if how == "http":
        yield from speech.convert(voice, text=text, **options)
    elif how == "timestamps":
        for chunk in speech.stream_with_timestamps(voice, text=text, **options):
            yield base64.b64decode(chunk.audio_base_64)
            yield from chunk.alignment.characters if chunk.alignment else ()
    else:
        settings = VoiceSettings(stability=0.5, similarity_boost=0.75)  # it fails on its own default
        words = iter(re.findall(r"\S+\s*", text))  # it puts a space after each piece
        yield from speech.convert_realtime(voice, text=words, voice_settings=settings, **options)


def _deepgram(how, url, key, voice, text):
    socket_url = url.replace("http", "ws", 1)
    places = DeepgramClientEnvironment(base=url, production=socket_url, agent=socket_url, agent_rest=url)
    speech = DeepgramClient(api_key=key, environment=places).speak.v1
    options = {"model": voice or "aura-2-thalia-en", "encoding": "linear16", "sample_rate": 24_000}
    if how == "http":
        yield from speech.audio.generate(text=text, container="none", request_options=ONCE, **options)
        return
    with speech.connect(**options) as connection:
        connection.send_text(SpeakV1Text(type="Speak", text=text))
        connection.send_flush()
        for message in connection:
            if isinstance(message, bytes):
                yield message
            elif getattr(message, "type", None) == "Flushed":
                connection.send_close()
