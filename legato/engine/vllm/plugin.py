"""Legato's out-of-tree models: vLLM's stock stacks, with no embedding table and no head.

vLLM calls `register` in each of its processes, through the `vllm.general_plugins` entry point.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from vllm import ModelRegistry
from vllm.config import ModelConfig, VllmConfig
from vllm.model_executor.model_loader import BaseModelLoader, register_model_loader
from vllm.model_executor.models.bailing_moe import BailingMoeModel
from vllm.model_executor.models.gpt2 import GPT2Model
from vllm.model_executor.models.qwen2 import Qwen2Model

from legato.engine.vllm.architectures import VOCABULARY, read_tensors, stock_of
from legato.engine.vllm.arguments import LOAD_FORMAT

# Token tables serve only vLLM's warm-up, and GPT-2's positions are already in its inputs.
_UNUSED_TABLES = ("embed_tokens.weight", "word_embeddings.weight", "wte.weight", "wpe.weight")


class BareStack(nn.Module):
    """vLLM calls `embed_input_ids` and `compute_logits` outside its graphs, so they can be our ports."""

    stack_class: Callable[..., Any]

    def __init__(self, *, vllm_config: VllmConfig, prefix: str = "") -> None:
        super().__init__()
        self.model = self.stack_class(vllm_config=vllm_config, prefix=f"{prefix}.model".lstrip("."))
        self.inputs: Callable[[], Tensor] | None = None
        """Gives the step's embeddings [positions, width], once vLLM has ordered its batch."""
        self.hidden = torch.empty(0)  # [requests, width]: the last step's outputs, in that order

    def embed_input_ids(self, input_ids: Tensor) -> Tensor:
        return self.model.embed_input_ids(input_ids) if self.inputs is None else self.inputs()

    def forward(
        self,
        input_ids: Tensor | None,
        positions: Tensor,
        intermediate_tensors: Any = None,
        inputs_embeds: Tensor | None = None,
    ) -> Tensor:
        return self.model(input_ids, positions, intermediate_tensors, inputs_embeds)

    def compute_logits(self, hidden_states: Tensor) -> Tensor:
        self.hidden = hidden_states
        return hidden_states.new_zeros(len(hidden_states), VOCABULARY)


class LegatoQwen2(BareStack):
    stack_class = Qwen2Model


class LegatoBailingMoe(BareStack):
    stack_class = BailingMoeModel


class LegatoGpt2(BareStack):
    stack_class = GPT2Model


class BackboneLoader(BaseModelLoader):
    def download_model(self, model_config: ModelConfig) -> None:
        """The talker has already found the files."""

    def load_weights(self, model: BareStack, model_config: ModelConfig) -> None:
        model.model.load_weights(read_tensors(stock_of(model_config.hf_config.legato_weights)))
        for name, parameter in model.model.named_parameters():
            if name in _UNUSED_TABLES:
                parameter.data.zero_()


@cache
def register() -> None:
    for model in (LegatoQwen2, LegatoBailingMoe, LegatoGpt2):
        ModelRegistry.register_model(model.__name__, model)
    register_model_loader(LOAD_FORMAT)(BackboneLoader)
