"""Deploy files: vLLM-Omni's YAML, with a few keys of Legato's own. Importing this loads no model."""

from legato.deploy.plan import Plan
from legato.deploy.resolve import ResolvedFile, load_deployment, load_plan

__all__ = ["Plan", "ResolvedFile", "load_deployment", "load_plan"]
