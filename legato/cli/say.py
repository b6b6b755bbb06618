"""`legato say`: speaks a text into a file."""

import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated, cast

import typer

from legato import Client, InvalidRequestError, Options, Result, SynthesisError
from legato.cli import client_options as flags
from legato.cli import subtitles
from legato.cli.narration import COMPRESSED, Narration
from legato.cli.plain_words import plain_words
from legato.cli.tables import progress_bar
from legato.cli.text_input import choose_text, dropped_warning, read_stdin
from legato.client.files import AudioWriter, format_of
from legato.client.requests import whole_request
from legato.client.values import Format

_QUOTED_CHARS = 40
_PRIVATE = "Without --server"


def say(
    text: Annotated[
        str | None, typer.Argument(help="What to say. `-` reads standard input as it arrives.")
    ] = None,
    file: Annotated[Path | None, typer.Option(help="A text file to speak, in place of TEXT.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            show_default="speech.wav",
            help="Its extension sets the format. `-` is standard output.",
        ),
    ] = None,
    subtitle_path: Annotated[
        Path | None, typer.Option("--subtitles", help="Write subtitles here too: .srt or .vtt.")
    ] = None,
    server: Annotated[
        str | None,
        typer.Option(
            envvar="LEGATO_SERVER", metavar="HOST:PORT", help="Without it, a private one is started."
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="One of the server's models. Without --server, a hub id or a folder.")
    ] = None,
    overflow: Annotated[
        bool, typer.Option(help="Let the server's overflow model speak if it is full.")
    ] = True,
    voice: flags.VoiceName = None,
    seed: Annotated[int | None, typer.Option(help="One text and one seed give one audio.")] = None,
    speed: Annotated[float, typer.Option(min=0.25, max=4.0, help="How fast to speak.")] = 1.0,
    language: flags.Language = None,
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
    device: Annotated[str | None, typer.Option(help="cpu or cuda:N.", rich_help_panel=_PRIVATE)] = None,
) -> None:
    """Speak a text into a file, and print the time to first audio."""
    text = choose_text(text, file)
    output = output or Path(f"speech.{audio_format}" if audio_format in COMPRESSED else "speech.wav")
    to_stdout = output == Path("-")
    format = cast(Format, audio_format or ("wav" if to_stdout else format_of(output)))
    options = Options(
        model=model if server else None,
        overflow=overflow,
        voice=voice,
        seed=seed,
        speed=speed,
        references=flags.references(ref_audio, ref_text),
        instructions=instructions,
        extra_params=flags.json_object(extra_params, "--extra-params"),
        format=format,
        sample_rate=sample_rate,
        language=language,
        word_timestamps=True,  # they tell how far the speech has got
    )
    if server and (deploy or device):
        raise InvalidRequestError("--deploy and --device set up a private server: leave out --server")
    # A private server takes seconds or minutes to start, so everything that can be checked is checked first.
    whole_request(text or "", options)
    _check_output(None if to_stdout else output, format)
    if subtitle_path is not None:
        subtitles.check_path(subtitle_path)
    source = read_stdin() if text is None else text
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)  # a closed terminal stops it as Ctrl-C does

    with ExitStack() as stack:
        if server:
            client = Client(server, api_key=api_key, tls=tls_ca or tls)
        else:
            from legato.deploy import load_plan
            from legato.process.supervisor import private_server

            limit = load_plan(deploy, model=model, device=device).limits.max_text_chars
            if text and len(text) > limit:
                raise InvalidRequestError(f"the text has {len(text):,} characters; the limit is {limit:,}")
            client = Client(stack.enter_context(private_server(deploy, model, device)).grpc_address)
        narration = Narration(stack.enter_context(client), source, options)
        writer = None if to_stdout else stack.enter_context(AudioWriter(output, format, keeps_partial=True))
        try:
            _record(narration, writer, len(text) if text else None)
        except BaseException:
            _report_partial(narration, writer, subtitle_path)
            raise
        if subtitle_path is not None:
            subtitles.write(subtitle_path, plain_words(narration.words, narration.text))
        _report(narration.result, None if to_stdout else output)


def _check_output(path: Path | None, format: Format) -> None:
    if path is not None:
        with AudioWriter(path, format):
            pass
    elif sys.stdout.isatty():
        raise InvalidRequestError("standard output is a terminal: pipe the audio to a player, or name a file")


def _record(narration: Narration, writer: AudioWriter | None, total_chars: int | None) -> None:
    """Write the audio to its file, or without one to standard output. A terminal is shown the progress."""
    with progress_bar() as shown:
        task = shown.add_task("", total=total_chars)
        for chunk in narration:
            if writer:
                writer.write(chunk)
            else:
                sys.stdout.buffer.write(chunk.data)
                sys.stdout.buffer.flush()
            shown.update(
                task, completed=narration.reached, description=f"{narration.duration_s:.0f} s of audio"
            )
    if writer:
        writer.finish(narration.result)


def _report_partial(narration: Narration, writer: AudioWriter | None, subtitle_path: Path | None) -> None:
    """Say where the speech stopped, and where its audio is. Nothing is said if there was none."""
    if not (writer.has_audio if writer else narration.duration_s):
        return
    text, words = narration.text, [word for word in narration.words if word.end_s <= narration.duration_s]
    reached = words[-1].text_end if words else 0
    line = text.count("\n", 0, reached) + 1
    last_words = " ".join(text[max(0, reached - _QUOTED_CHARS) : reached].split()[reached > _QUOTED_CHARS :])
    report = f"Stopped at character {reached:,} of {len(text):,}, on line {line}, after {last_words!r}"
    if writer:
        report += f". The first {narration.duration_s:.1f} s of audio are in {writer.partial}"
    with suppress(OSError, InvalidRequestError):  # the error that stopped it is the one to report
        if writer and subtitle_path and words:
            label = "partial" + writer.partial.stem.rpartition(".partial")[2]
            subtitles.write(
                subtitle_path.with_stem(f"{subtitle_path.stem}.{label}"), plain_words(words, text)
            )
    with suppress(OSError):
        typer.echo(report, err=True)


def _report(result: Result, path: Path | None) -> None:
    typer.echo(
        f"{path or 'Sent'}: {result.duration_s:.1f} s of audio at {result.sample_rate} Hz, "
        f"first audio after {(result.first_audio_s or 0) * 1000:.0f} ms, seed {result.seed}",
        err=path is None,
    )
    if result.dropped_chars:
        typer.echo(dropped_warning(result.dropped_chars), err=True)
    if result.capped:
        raise SynthesisError(
            "the model reached its length cap, so part of the text is missing from the audio"
        )
