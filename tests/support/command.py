"""Runs a `legato` command to its end, as a user would."""

import os
import subprocess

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


def refusal(*arguments, stdin=b""):
    """The one line with which the command fails."""
    _, errors = legato(*arguments, stdin=stdin, status=1)
    (line,) = errors.splitlines()
    return line
