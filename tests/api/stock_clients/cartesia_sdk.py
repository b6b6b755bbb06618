"""Calls each route with Cartesia's SDK. Saves the audio that each gave, and prints the rest.

python cartesia_sdk.py URL KEY TEXT
"""

import json
import sys
from pathlib import Path

from cartesia import AuthenticationError, Cartesia

url, key, text = sys.argv[1:]
places = {"base_url": url, "websocket_base_url": url.replace("http", "ws", 1)}
client = Cartesia(api_key=key, **places)
raw = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}
options = {"model_id": "sonic-3", "voice": {"mode": "id", "id": "6ccbfb76-1fc6-48f7-b71d-91ac6298247b"}}
report = {"voices": [voice.id for voice in client.voices.list()]}


def keep(name, events):
    events = list(events)
    Path(name).write_bytes(b"".join(event.audio for event in events if event.type == "chunk"))
    report[name] = [
        word for event in events if event.type == "timestamps" for word in event.word_timestamps.words
    ]


wav = {"container": "wav", "encoding": "pcm_f32le", "sample_rate": 24_000}
client.tts.generate(transcript=text, output_format=wav, **options).write_to_file("wav")
keep("sse", client.tts.generate_sse(transcript=text, output_format=raw, add_timestamps=True, **options))

token = client.access_token.create(grants={"tts": True}, expires_in=60).token
with Cartesia(token=token, **places).tts.websocket_connect() as connection:
    contexts = [connection.context(output_format=raw, add_timestamps=True, **options) for _ in range(2)]
    for at in range(0, len(text), 3):
        for context in contexts:
            context.push(text[at : at + 3])
    for context in contexts:
        context.no_more_inputs()
    for name, context in zip(("first context", "second context"), contexts, strict=True):
        keep(name, context.receive())

try:
    Cartesia(api_key="wrong", **places).voices.list()
except AuthenticationError as error:
    report["wrong key"] = error.status_code
print(json.dumps(report))
