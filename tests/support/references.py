"""Imports the reference implementations that parity tests and benchmarks compare with.

They are installed without their dependencies, so their package initialisers are skipped, and the few things
that their model files take from vLLM and torchaudio are replaced. Stand-ins for other projects' packages are
visible only during an import: the rest of the process still sees that those are not installed.
"""

import contextlib
import importlib
import importlib.machinery
import importlib.util
import logging
import os
import sys
import types
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

# Packages whose own __init__ must not run.
_BARE = {
    "vllm_omni": (
        "",
        "diffusion",
        "diffusion.attention",
        "diffusion.attention.backends",
        "diffusion.layers",
        "diffusion.models",
        "model_executor",
        "model_executor.layers",
        "model_executor.models",
        "model_executor.models.indextts2",
        "transformers_utils",
        "transformers_utils.configs",
        "utils",
    ),
    "indextts": ("",),
}


class Attention(torch.nn.Module):
    """vLLM-Omni's attention layer, on `[batch, time, heads, head_dim]`. A test may set `mask`."""

    def __init__(self, *_, softmax_scale=None, causal=False, **__):
        super().__init__()
        self.scale, self.causal = softmax_scale, causal
        self.mask = None
        """A function from the length to a boolean `[length, length]`, in place of the caller's mask."""

    def forward(self, query, key, value, attn_metadata=None):
        mask = None if attn_metadata is None else attn_metadata.attn_mask
        if self.mask is not None:
            mask = self.mask(query.shape[1])
        elif mask is not None and mask.dim() == 2:  # [batch, keys]
            mask = mask[:, None, None, :]
        query, key, value = (tensor.transpose(1, 2) for tensor in (query, key, value))
        mixed = F.scaled_dot_product_attention(
            query, key, value, mask, is_causal=self.causal, scale=self.scale
        )
        return mixed.transpose(1, 2)


def _attention_metadata(attn_mask=None, **others):
    return types.SimpleNamespace(attn_mask=attn_mask, **others)


def _mel_filter_bank(sr, n_fft, n_mels, fmin=0.0, fmax=None):
    import librosa.filters

    return torch.from_numpy(librosa.filters.mel(sr=sr, n_fft=n_fft, n_mels=n_mels, fmin=fmin, fmax=fmax))


_CPU_PLATFORM = types.SimpleNamespace(is_npu=lambda: False, is_xpu=lambda: False, is_cuda=lambda: False)
_REPLACED = {
    # These two only choose an attention backend.
    "vllm_omni.diffusion.config": {
        "get_current_diffusion_config_or_none": object,
        "set_current_diffusion_config": None,
    },
    "vllm_omni.diffusion.data": {"OmniDiffusionConfig": None},
    "vllm_omni.diffusion.attention.layer": {"Attention": Attention},
    "vllm_omni.diffusion.attention.backends.abstract": {"AttentionMetadata": _attention_metadata},
    "vllm_omni.diffusion.layers.norm": {"RMSNorm": torch.nn.RMSNorm},
    "vllm_omni.platforms": {"current_omni_platform": _CPU_PLATFORM},
    "vllm_omni.transformers_utils.repo_utils": {"hf_api": None},
    "vllm_omni.utils.audio": {"mel_filter_bank": _mel_filter_bank},
}
_ABSENT = {
    "vllm": {},
    "vllm.logger": {"init_logger": logging.getLogger},
    "torchaudio": {},
    "torchaudio.compliance": {},
    "torchaudio.compliance.kaldi": {},
    "torchaudio.functional": {},
    "torchaudio.functional.functional": {"_hz_to_mel": None, "_mel_to_hz": None},
}


def reference(name):
    """Import a module of `vllm_omni`, `voxcpm` or `indextts`. Without it, skip the test; under CI, fail."""
    root = name.partition(".")[0]
    if root not in sys.modules:
        _register(root)
    with _stand_ins():
        return importlib.import_module(name)


def _register(root):
    spec = importlib.util.find_spec(root)
    if spec is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the reference '{root}' is not installed")
    folder = Path(spec.submodule_search_locations[0])
    for package in _BARE.get(root, ()):
        _add(f"{root}.{package}".rstrip("."), {"__path__": [str(folder.joinpath(*package.split(".")))]})
    for name, members in _REPLACED.items():
        if name.startswith(f"{root}."):
            _add(name, members)


@contextlib.contextmanager
def _stand_ins():
    from transformers.utils import is_torchaudio_available

    is_torchaudio_available()  # transformers remembers its first answer, which must be the true one
    names = [name for name in _ABSENT if importlib.util.find_spec(name.partition(".")[0]) is None]
    for name in names:
        _add(name, {"__path__": [], **_ABSENT[name]})
    try:
        yield
    finally:
        for name in names:
            del sys.modules[name]


def _add(name, members):
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader=None))
    vars(module).update(members)
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)
