"""`legato say`: speaks a text into a file."""

import itertools
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, cast

import typer

from legato import AudioStream, Client, InvalidRequestError, Options, Result
from legato.cli import client_options as flags
from legato.cli import subtitles
from legato.cli.text_input import decode_text, read_text
from legato.client.files import AudioWriter, format_of
from legato.client.requests import whole_request
from legato.client.values import Format

_PRIVATE = "Without --server"


def say(
    text: Annotated[
        str | None, typer.Argument(help="What to say. `-` reads standard input as it arrives.")
    ] = None,
    file: Annotated[Path | None, typer.Option(help="A text file to speak, in place of TEXT.")] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Its extension sets the format. `-` is standard output.")
    ] = Path("speech.wav"),
    subtitle_path: Annotated[
        Path | None, typer.Option("--subtitles", help="Write subtitles here too: .srt or .vtt.")
    ] = None,
    server: Annotated[
        str | None,
        typer.Option(
            envvar="LEGATO_SERVER", metavar="HOST:PORT", help="Without it, a private one is started."
        ),
    ] = None,
    voice: flags.VoiceName = None,
    seed: Annotated[int | None, typer.Option(help="One text and one seed give one audio.")] = None,
    speed: Annotated[float, typer.Option(min=0.25, max=4.0, help="How fast to speak.")] = 1.0,
    language: Annotated[str | None, typer.Option(help="The text's language, such as de or pt-BR.")] = None,
    ref_audio: flags.RefAudio = None,
    ref_text: flags.RefText = None,
    instructions: flags.Instructions = None,
    extra_params: flags.ExtraParams = None,
    audio_format: Annotated[
        str | None, typer.Option("--format", help="wav, mp3, opus, aac, flac, pcm, mulaw or alaw.")
    ] = None,
    sample_rate: Annotated[
        int | None, typer.Option(min=8_000, max=48_000, help="In Hz. The model's own by default.")
    ] = None,
    api_key: flags.ApiKey = None,
    tls: flags.UseTls = False,
    tls_ca: flags.TlsCa = None,
    deploy: Annotated[
        str | None, typer.Option(help="A deploy file, or a bundled profile's name.", rich_help_panel=_PRIVATE)
    ] = None,
    model: Annotated[str | None, typer.Option(help="A hub id or a folder.", rich_help_panel=_PRIVATE)] = None,
    device: Annotated[str | None, typer.Option(help="cpu or cuda:N.", rich_help_panel=_PRIVATE)] = None,
) -> None:
    """Speak a text into a file, and print the time to first audio."""
    from_stdin = text == "-"
    text = _choose_text(text, file)
    to_stdout = output == Path("-")
    format = cast(Format, audio_format or ("wav" if to_stdout else format_of(output)))
    options = Options(
        voice=voice,
        seed=seed,
        speed=speed,
        references=flags.references(ref_audio, ref_text),
        instructions=instructions,
        extra_params=flags.json_object(extra_params, "--extra-params"),
        format=format,
        sample_rate=sample_rate,
        language=language,
        word_timestamps=subtitle_path is not None,
    )
    if server and (deploy or model or device):
        raise InvalidRequestError(
            "--deploy, --model and --device set up a private server: leave out --server"
        )
    # A private server takes seconds or minutes to start, so everything that can be checked is checked first.
    whole_request(text, options)
    _check_output(None if to_stdout else output, format)
    if subtitle_path is not None:
        subtitles.check_path(subtitle_path)
    source = _read_stdin() if from_stdin else _not_blank(text)

    with ExitStack() as stack:
        if server:
            client = Client(server, api_key=api_key, tls=tls_ca or tls)
        else:
            from legato.deploy import load_plan
            from legato.process.supervisor import private_server

            limit = load_plan(deploy, model=model, device=device).limits.max_text_chars
            if len(text) > limit:
                raise InvalidRequestError(f"the text has {len(text):,} characters; the limit is {limit:,}")
            client = Client(stack.enter_context(private_server(deploy, model, device)).grpc_address)
        stream = stack.enter_context(client).synthesize(source, **options)
        result = _write_stdout(stream) if to_stdout else stream.save(output)
        if subtitle_path is not None:
            subtitles.write(subtitle_path, stream.words)
        _report(result, None if to_stdout else output)


def _choose_text(text: str | None, file: Path | None) -> str:
    if text is not None and file is None:
        if os.path.isfile(text):  # noqa: PTH113 - Path raises for text that is too long to be a name
            typer.echo(f"Speaking the name '{text}'. To speak what is in that file, use --file", err=True)
        return text
    if text is not None or file is None:
        raise InvalidRequestError("give either the text to say, or --file")
    return read_text(file)


def _check_output(path: Path | None, format: Format) -> None:
    if path is not None:
        with AudioWriter(path, format):
            pass
    elif sys.stdout.isatty():
        raise InvalidRequestError("standard output is a terminal: pipe the audio to a player, or name a file")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise InvalidRequestError("the text is blank", param="text")
    return text


def _read_stdin() -> Iterable[str]:
    """Waits for the first word. The rest is read while the speech runs."""
    # Not through sys.stdin: a thread that is blocked on its lock would abort the interpreter at exit.
    pieces = decode_text(iter(lambda: os.read(0, 1 << 16), b""), "standard input")
    first = next((piece for piece in pieces if piece.strip()), "")
    return itertools.chain([_not_blank(first)], pieces)


def _write_stdout(stream: AudioStream) -> Result:
    for chunk in stream:
        sys.stdout.buffer.write(chunk.data)
        sys.stdout.buffer.flush()
    return stream.result


def _report(result: Result, path: Path | None) -> None:
    typer.echo(
        f"{path or 'Sent'}: {result.duration_s:.1f} s of audio at {result.sample_rate} Hz, "
        f"first audio after {(result.first_audio_s or 0) * 1000:.0f} ms, seed {result.seed}",
        err=path is None,
    )
    if result.capped:
        typer.echo("Warning: the model reached its length cap, so part of the text may be missing", err=True)
