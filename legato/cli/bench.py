"""`legato bench`: a load test of any Legato, or any OpenAI-style speech server."""

import asyncio
import dataclasses
import json
import math
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from legato import AsyncClient, InvalidRequestError, Options, TimedOutError
from legato.bench import (
    SENTENCES,
    Arrivals,
    Conversations,
    GrpcTarget,
    HttpTarget,
    Listeners,
    Reply,
    Run,
    Status,
    Summary,
    Target,
    Workload,
    buffer_plot,
    find_capacity,
    hear,
    run_load,
    summarise,
)
from legato.cli import bench_report as report
from legato.cli import client_options as flags
from legato.cli.tables import progress_bar
from legato.cli.text_input import read_text
from legato.client.endpoint import DEFAULT_ADDRESS
from legato.client.requests import data_uri

_LOAD, _CONVERSATIONS, _HTTP = "Load", "Conversations", "Over HTTP"
_DEFAULT_LISTENERS, _DEFAULT_CONVERSATIONS = 4, 16
_DURATION_S, _CONVERSATIONS_DURATION_S = 30.0, 60.0  # in a minute, nearly every conversation has spoken
_WARM_UP_TIMEOUT_S = 120.0


class BenchCommand(TyperCommand):
    """Lets `--conversations` go without its number. Typer has no options whose value is optional."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        completed = [
            f"{word}={_DEFAULT_CONVERSATIONS}"
            if word == "--conversations" and after.startswith("--")
            else word
            for word, after in zip(args, [*args[1:], "--"], strict=False)
        ]
        return super().parse_args(ctx, completed)


def bench(
    server: Annotated[
        str, typer.Option(envvar="LEGATO_SERVER", help="host:port for gRPC, or an http(s):// URL.")
    ] = DEFAULT_ADDRESS,
    listeners: Annotated[
        int | None,
        typer.Option(
            min=1, help="Each hears a reply out, then asks again. Default 4.", rich_help_panel=_LOAD
        ),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option(min=0.01, max=1000, help="Instead: Poisson arrivals a second.", rich_help_panel=_LOAD),
    ] = None,
    sweep: Annotated[
        bool,
        typer.Option(
            "--sweep", help="Find the most listeners or conversations that get no gap.", rich_help_panel=_LOAD
        ),
    ] = False,
    max_listeners: Annotated[
        int,
        typer.Option(
            "--max-listeners",
            "--max-conversations",
            min=1,
            help="Where a sweep stops.",
            rich_help_panel=_LOAD,
        ),
    ] = 512,
    max_first_audio: Annotated[
        float, typer.Option(min=0, help="The p95, in seconds, that a sweep accepts.", rich_help_panel=_LOAD)
    ] = 1.0,
    duration: Annotated[
        float | None,
        typer.Option(
            min=0.1,
            help="Seconds in which requests start. Default 30; 60 for conversations.",
            rich_help_panel=_LOAD,
        ),
    ] = None,
    drain: Annotated[
        float, typer.Option(min=0, help="Seconds that the last replies then get.", rich_help_panel=_LOAD)
    ] = 15.0,
    startup_buffer: Annotated[
        float, typer.Option(min=0, help="Seconds that players wait before they start.", rich_help_panel=_LOAD)
    ] = 0.0,
    texts: Annotated[Path | None, typer.Option(help="One request a line.", rich_help_panel=_LOAD)] = None,
    seed: Annotated[
        int, typer.Option(help="For arrivals and the order of texts.", rich_help_panel=_LOAD)
    ] = 0,
    conversations: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="[COUNT]",
            help="Instead of listeners: sessions of many turns. Without a count, 16.",
            rich_help_panel=_CONVERSATIONS,
        ),
    ] = None,
    talk_share: Annotated[
        float,
        typer.Option(
            min=0.01,
            max=1,
            show_default="1/3",
            help="The rest is think time.",
            rich_help_panel=_CONVERSATIONS,
        ),
    ] = Conversations.talk_share,
    barge_in: Annotated[
        float,
        typer.Option(min=0, max=1, help="The share of turns interrupted.", rich_help_panel=_CONVERSATIONS),
    ] = Conversations.interrupted_share,
    burst: Annotated[
        float,
        typer.Option(
            min=0, help="Start later turns together, every so many seconds.", rich_help_panel=_CONVERSATIONS
        ),
    ] = 0.0,
    voice: flags.VoiceName = None,
    ref_audio: flags.RefAudio = None,
    ref_text: flags.RefText = None,
    model: Annotated[str | None, typer.Option(help="Which of the server's models to measure.")] = None,
    extra_body: Annotated[
        str | None, typer.Option(metavar="JSON", help="More request fields.", rich_help_panel=_HTTP)
    ] = None,
    as_json: flags.AsJson = False,
    plot: Annotated[
        Path | None, typer.Option(help="Draw each listener's buffer into this .svg file.")
    ] = None,
    api_key: flags.ApiKey = None,
    tls: flags.UseTls = False,
    tls_ca: flags.TlsCa = None,
) -> None:
    """Put a running server under load, and report first audio, continuity and refusals."""
    is_http = server.startswith(("http://", "https://"))
    if rate and (listeners or sweep):
        raise InvalidRequestError("--rate goes with neither --listeners nor --sweep")
    if conversations and (listeners or rate or is_http):
        raise InvalidRequestError("--conversations is for gRPC, without --listeners or --rate")
    duration = duration or (_CONVERSATIONS_DURATION_S if conversations else _DURATION_S)
    if extra_body and not is_http:
        raise InvalidRequestError("--extra-body is for an http(s):// --server")
    if not math.isfinite(duration + drain + startup_buffer + (rate or 0) + talk_share + barge_in + burst):
        raise InvalidRequestError("every time, rate and share must be finite")
    if plot and (plot.suffix.lower() != ".svg" or not plot.parent.is_dir()):
        raise InvalidRequestError(f"--plot needs an .svg file in a folder that exists, not {plot}")
    references = flags.references(ref_audio, ref_text)
    first_count = conversations or listeners or _DEFAULT_LISTENERS

    def crowd(count: int) -> Listeners | Conversations:
        if conversations:
            return Conversations(count, talk_share, barge_in, burst_s=burst, steady=True)
        return Listeners(count)

    workload = Workload(
        Arrivals(rate) if rate else crowd(first_count),
        duration_s=duration,
        ramp_s=min(5.0, duration / 4),
        drain_s=drain,
        startup_buffer_s=startup_buffer,
        texts=_read_texts(texts) if texts else SENTENCES,
        seed=seed,
    )

    async def measure() -> tuple[list[Run], int | None]:
        async with AsyncExitStack() as stack:
            target: Target
            if is_http:
                fields = {"model": model, "voice": voice, "ref_text": ref_text}
                fields["ref_audio"] = data_uri(references[0].audio, "ref_audio") if references else None
                body = {name: value for name, value in fields.items() if value}
                body |= flags.json_object(extra_body, "--extra-body")
                target = HttpTarget(server, body, api_key=api_key, ca_file=str(tls_ca) if tls_ca else None)
            else:
                client = await stack.enter_async_context(
                    AsyncClient(server, api_key=api_key, tls=tls_ca or tls)
                )
                options = Options(
                    model=model, voice=voice, references=references, startup_buffer_s=startup_buffer
                )
                target = GrpcTarget(client, **options | Options(overflow=False))
            await _warm_up(target, workload.texts[0])
            if sweep:
                return await _sweep(target, workload, crowd, first_count, max_listeners, max_first_audio)
            return [await _run(target, workload)], None

    runs, capacity = asyncio.run(measure())
    summaries = [summarise(run) for run in runs]
    if as_json:
        content = {
            "server": server,
            "capacity": capacity,
            "runs": list(map(report.describe, runs, summaries)),
        }
        typer.echo(json.dumps(content, indent=2))
    else:
        report.print_runs(runs, summaries, capacity, max_listeners)
    report.warn(summaries)
    if plot:
        _save_plot(next((run for run in runs if run.workload.demand == crowd(capacity or 0)), runs[0]), plot)


def _read_texts(path: Path) -> list[str]:
    if texts := [line for line in read_text(path).split("\n") if line.strip()]:
        return texts
    raise InvalidRequestError(f"{path} holds no text")


async def _warm_up(target: Target, text: str) -> None:
    """Prepares the voice, and turns a wrong address, key or voice into one error before the run."""
    try:
        reply = await asyncio.wait_for(hear(target, Reply(text, 0.0)), _WARM_UP_TIMEOUT_S)
    except TimeoutError:
        raise TimedOutError(f"the server did not finish one reply in {_WARM_UP_TIMEOUT_S:.0f} s") from None
    if reply.error is not None and reply.status is Status.FAILED:
        raise reply.error


async def _run(target: Target, workload: Workload) -> Run:
    with progress_bar() as bar:
        task = bar.add_task(report.label(workload), total=workload.duration_s)
        return await run_load(target, workload, lambda elapsed_s: bar.update(task, completed=elapsed_s))


async def _sweep(
    target: Target,
    workload: Workload,
    crowd: Callable[[int], Listeners | Conversations],
    start: int,
    limit: int,
    max_first_audio_s: float,
) -> tuple[list[Run], int]:
    runs: dict[int, Run] = {}

    async def trial(count: int) -> Summary:
        runs[count] = await _run(target, dataclasses.replace(workload, demand=crowd(count)))
        summary = summarise(runs[count])
        typer.echo(f"{report.label(runs[count].workload)}: {summary}", err=True)
        return summary

    capacity = await find_capacity(trial, start=start, limit=limit, max_first_audio_s=max_first_audio_s)
    return [runs[count] for count in capacity.trials], capacity.listeners


def _save_plot(run: Run, path: Path) -> None:
    try:
        path.write_text(buffer_plot(run), encoding="utf-8")
    except OSError as error:
        raise InvalidRequestError(f"cannot write {path}: {error.strerror}") from error
