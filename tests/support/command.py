"""Runs a `legato` command to its end, as a user would."""

import os
import signal
import subprocess

from typer.testing import CliRunner

from legato import LegatoError
from legato.cli import app
from tests.support.servers import LEGATO


def environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("LEGATO_")}


def legato(*arguments, stdin=b"", status=0):
    """Returns (standard output as bytes, standard error as text), having checked the exit status."""
    done = subprocess.run(
        [*LEGATO, *map(str, arguments)], input=stdin, capture_output=True, env=environment()
    )
    errors = done.stderr.decode()
    assert done.returncode == status, done.stdout.decode(errors="replace")[-2000:] + errors
    assert "Traceback" not in errors
    return done.stdout, errors


def invoke(*arguments, status=0):
    """As `legato`, but in this process, which is far quicker.

    Not for a command that reads standard input, starts an event loop or becomes a service.
    """
    unset = dict.fromkeys(os.environ.keys() - environment().keys())
    on_hangup = signal.getsignal(signal.SIGHUP)
    done = CliRunner().invoke(app, list(map(str, arguments)), env=unset)
    signal.signal(signal.SIGHUP, on_hangup)
    errors = done.stderr
    if isinstance(done.exception, LegatoError):
        errors += f"Error: {done.exception.message}\n"
    elif done.exception and not isinstance(done.exception, SystemExit):
        raise done.exception
    assert done.exit_code == status, done.stdout[-2000:] + errors
    return done.stdout_bytes, errors


def refusal(*arguments, run=invoke):
    """The one line with which the command fails."""
    (line,) = run(*arguments, status=1)[1].splitlines()
    return line
