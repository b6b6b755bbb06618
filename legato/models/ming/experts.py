"""The MoE's feed-forward layer. Its shapes never depend on the routing, so it runs inside a CUDA graph."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from legato.models.ming.config import LanguageModel
from legato.nn.llama import SwiGlu


def has_grouped_kernel(device: torch.device, dtype: torch.dtype) -> bool:
    """On other GPUs torch's grouped product reads the group sizes on the host, which no graph can hold."""
    if device.type != "cuda":
        return True
    return dtype == torch.bfloat16 and torch.cuda.get_device_capability(device)[0] in (9, 10)


class Experts(nn.Module):
    def __init__(self, config: LanguageModel, grouped: bool) -> None:
        super().__init__()
        width, inner, count = config.hidden_size, config.moe_intermediate_size, config.num_experts
        self._top = config.num_experts_per_tok
        self._rescale = config.norm_topk_prob
        self._grouped = grouped
        self.gate = nn.Linear(width, count, bias=False)
        self.gate_up = nn.Parameter(torch.empty(count, 2 * inner, width))
        self.down = nn.Parameter(torch.empty(count, width, inner))
        self.shared_experts = SwiGlu(width, config.num_shared_experts * inner)

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.flatten(0, -2)  # [tokens, width]
        shares, chosen = self.gate(tokens).softmax(-1, dtype=torch.float32).topk(self._top)  # [tokens, top]
        if self._rescale:
            shares = shares / shares.sum(-1, keepdim=True)
        outputs = (
            self._chosen_experts(tokens, chosen) if self._grouped else self._every_expert(tokens, chosen)
        )
        routed = (outputs * shares[..., None]).sum(1).to(x.dtype)
        mixed: Tensor = routed.view_as(x) + self.shared_experts(x)
        return mixed

    def _chosen_experts(self, tokens: Tensor, chosen: Tensor) -> Tensor:
        """[tokens, top, width]. Sorted by expert, the work is two grouped products that skip idle experts."""
        experts, order = chosen.flatten().sort(stable=True)
        numbers = torch.arange(len(self.down), device=tokens.device)
        ends = torch.searchsorted(experts, numbers, right=True, out_int32=True)
        gate, up = functional.grouped_mm(tokens[order // self._top], self.gate_up.mT, offs=ends).chunk(2, -1)
        outputs = functional.grouped_mm(functional.silu(gate) * up, self.down.mT, offs=ends)
        return torch.empty_like(outputs).index_copy_(0, order, outputs).unflatten(0, chosen.shape)

    def _every_expert(self, tokens: Tensor, chosen: Tensor) -> Tensor:
        """The same, by running all the experts on all the tokens."""
        gate, up = torch.bmm(tokens.expand(len(self.down), -1, -1), self.gate_up.mT).chunk(2, -1)
        outputs = torch.bmm(functional.silu(gate) * up, self.down.mT)  # [experts, tokens, width]
        return outputs[chosen, torch.arange(len(tokens), device=tokens.device)[:, None]]
