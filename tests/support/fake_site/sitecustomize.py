"""On PYTHONPATH, this adds the fake pipeline to every Legato process."""

from legato.models.registry import PIPELINES
from tests.support.fake_pipeline import FAKE

PIPELINES["fake"] = FAKE
