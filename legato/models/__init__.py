"""The models: one package each, behind the contract in `legato.contract`, listed in `registry`."""

import os

# ONNX Runtime reports to Microsoft unless it finds this when it starts. Its API for that comes too late.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
