"""What a file's own `max_num_seqs` costs on a GPU."""

import json
from functools import cache
from pathlib import Path

from legato.contract.settings import StageSettings

TABLE = Path(__file__).with_name("modelled_streams.json")
"""Streams on one H100, by pipeline and the talker's rows. `python -m benchmarks.cost.tables` writes it."""


def modelled_streams(pipeline: str, rows: int | None = None) -> int:
    """With the bundled profile, if its talker had `rows` in place of `auto`. 0 if that is not modelled."""
    by_rows = sorted((int(size), streams) for size, streams in _table().get(pipeline, {}).items())
    below, fewer = 0, 0
    for size, streams in by_rows:
        if rows is not None and rows <= size:
            return fewer + (streams - fewer) * (rows - below) // (size - below)
        below, fewer = size, streams
    return fewer


def explain_rows(settings: StageSettings, is_talker: bool) -> str:
    if settings.auto_max_num_seqs:
        return "rows in one step follow the device's memory and measured step times"
    effect = "rows in one step; further streams take turns"
    if settings.device == "cpu" or not is_talker:
        return effect
    own, best = (modelled_streams(settings.pipeline, rows) for rows in (settings.max_num_seqs, None))
    if own == best:
        return effect
    return f"{effect}. Modelled on one H100, that allows {own} streams, where `auto` allows {best}"


@cache
def _table() -> dict[str, dict[str, int]]:
    table: dict[str, dict[str, int]] = json.loads(TABLE.read_bytes())
    return table
