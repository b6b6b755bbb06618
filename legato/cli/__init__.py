"""The `legato` command."""

import signal
import sys
from typing import Annotated

import typer

from legato.cli import bench, check, random_checkpoint, read, say, services, verify, voices
from legato.cli.server_options import drop_service_links
from legato.errors import LegatoError
from legato.process.logs import start_logging
from legato.version import VERSION

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _command in (
    say.say,
    read.read,
    services.serve,
    services.gateway,
    services.talker,
    services.code2wav,
    check.check,
    bench.bench,
    verify.verify,
    random_checkpoint.random_checkpoint,
):
    app.command(cls=bench.BenchCommand if _command is bench.bench else None)(_command)
app.add_typer(voices.app, name="voices")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"legato {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Streaming text-to-speech that starts early and does not stutter."""
    if context.invoked_subcommand in ("serve", "gateway", "talker", "code2wav"):
        drop_service_links()


def main() -> None:
    start_logging("legato")
    # Unwind as on Ctrl-C, so that services are stopped and half-written files closed.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="legato")
    except LegatoError as error:
        sys.exit(f"Error: {error.message}")
