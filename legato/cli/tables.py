"""Tables and progress bars, the same in every command. Only a command that draws one imports Rich."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich import box, console, table

    columns = (table.Column(heading, overflow="fold") for heading in headings)
    shown = table.Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        shown.add_row(*row)
    console.Console(markup=False, emoji=False, highlight=False).print(shown)  # cells hold users' text


def progress_bar() -> "Progress":
    """On standard error, and only if that is a terminal."""
    from rich import console, progress

    return progress.Progress(
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,  # which may carry audio
        refresh_per_second=2,  # drawing takes CPU from what is being measured
        disable=not sys.stderr.isatty(),
    )
