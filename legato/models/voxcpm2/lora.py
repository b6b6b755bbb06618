"""Merges a LoRA adapter, as the makers' trainer writes it, into the talker's weights."""

from pathlib import Path

import torch
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from legato.errors import ConfigurationError
from legato.nn.checkpoint import read_json
from legato.nn.weights import Weights

_FILES = ("lora_weights.safetensors", "lora_weights.ckpt")
_CONFIG = "lora_config.json"
_DOWN, _UP = ".lora_A", ".lora_B"


class _Scale(BaseModel):
    """The defaults are the makers', for an adapter that comes without its config."""

    r: PositiveInt = 8
    alpha: float = Field(default=16, allow_inf_nan=False)


def with_adapter(base: Weights, path: str, dtype: torch.dtype) -> Weights:
    """`path` is the adapter's folder or its file. A merged matrix is rounded once, to `dtype`."""
    file = _find(Path(path).expanduser())
    scale = _read_scale(file.with_name(_CONFIG))
    adapter = Weights.open(file).without_prefix("state_dict/")
    layers = [key.removesuffix(_DOWN) for key in adapter.keys() if key.endswith(_DOWN)]  # noqa: SIM118
    if not layers:
        raise ConfigurationError(f"{file} is not a VoxCPM2 adapter: no tensor's name ends in {_DOWN}")

    tensors = {key: base.take(key) for key in base.keys()}  # noqa: SIM118 - not a dict
    for layer in layers:
        key = layer.replace("._orig_mod.", ".") + ".weight"  # torch.compile's wrapper
        if key not in tensors or tensors[key].dim() != 2:
            raise ConfigurationError(f"{file} adapts '{layer}', which is not a linear layer of this model")
        outputs, inputs = tensors[key].shape
        if (stored := adapter.shape(layer + _DOWN))[:1] != (scale.r,):
            raise ConfigurationError(
                f"{file}: '{layer}{_DOWN}' has shape {list(stored)}, but the rank is {scale.r}: "
                f"keep the adapter's own {_CONFIG} beside it"
            )
        down = adapter.take(layer + _DOWN, (scale.r, inputs)).float()
        up = adapter.take(layer + _UP, (outputs, scale.r)).float()
        tensors[key] = torch.addmm(tensors[key].float(), up, down, alpha=scale.alpha / scale.r).to(dtype)
        if not tensors[key].isfinite().all():
            raise ConfigurationError(f"{file}: the adapter of '{layer}' holds values that are not finite")
    if unused := adapter.unexplained():
        raise ConfigurationError(f"{file}: the tensor '{unused[0]}' is not half of a LoRA pair")
    return Weights(base.name, tensors)


def _find(path: Path) -> Path:
    for file in (path, *(path / name for name in _FILES)):
        if file.is_file():
            return file
    raise ConfigurationError(
        f"startup_lora_path: {path} is neither a file nor a folder with {' or '.join(_FILES)}"
    )


def _read_scale(path: Path) -> _Scale:
    if not path.exists():
        return _Scale()
    try:
        return _Scale.model_validate(read_json(path).get("lora_config"))
    except ValidationError as error:
        raise ConfigurationError(
            f"{path} must hold an object `lora_config`, with a rank `r` above 0 and a number `alpha`"
        ) from error
