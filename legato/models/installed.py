"""Finds the pipelines that other packages offer through the entry point group `legato.pipelines`."""

import logging
from collections import Counter
from collections.abc import Collection
from importlib.metadata import EntryPoint, entry_points

from legato.contract.pipeline import Pipeline

logger = logging.getLogger(__name__)


def installed_pipelines(built_in: Collection[str]) -> dict[str, Pipeline]:
    """A faulty one is left out with a warning, so that it cannot stop a server of another model."""
    entries, pipelines = entry_points(group="legato.pipelines"), {}
    offers = Counter([*built_in, *(entry.name for entry in entries)])
    for entry in sorted(entries, key=lambda entry: entry.name):
        try:
            if offers[entry.name] > 1:  # the order of packages differs between machines, so neither wins
                raise ValueError("another pipeline has that name")
            pipelines[entry.name] = _load(entry)
        except Exception as error:  # importing another package can raise anything
            logger.warning("ignoring the pipeline '%s' from %s: %r", entry.name, entry.value, error)
    return pipelines


def _load(entry: EntryPoint) -> Pipeline:
    pipeline = entry.load()
    if not isinstance(pipeline, Pipeline):
        raise TypeError(f"it is a {type(pipeline).__name__}, not a legato.contract.pipeline.Pipeline")
    if pipeline.name != entry.name:
        raise ValueError(f"it calls itself '{pipeline.name}'; give its entry point the same name")
    return pipeline
