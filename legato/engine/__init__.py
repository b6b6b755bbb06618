"""The engine behind every autoregressive talker.

A model supplies a `Head`, a `Script` for each request, and a backbone. The engine batches, keeps the KV cache
and resumes, and runs the backbone natively or on vLLM.
"""

from legato.engine.batching import Engine
from legato.engine.contract import Backbone, Cue, Emission, Head, KvShape, Prefix, Script, StockBackbone
from legato.engine.talker import EngineTalker, start_engine

__all__ = [
    "Backbone",
    "Cue",
    "Emission",
    "Engine",
    "EngineTalker",
    "Head",
    "KvShape",
    "Prefix",
    "Script",
    "StockBackbone",
    "start_engine",
]
