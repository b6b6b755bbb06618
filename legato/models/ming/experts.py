"""The MoE's feed-forward layer. Its shapes never depend on the routing, so it runs inside a CUDA graph."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from legato.models.ming.config import LanguageModel
from legato.nn.kernels.routing import ChooseExperts, MixExperts, SortByExpert
from legato.nn.kernels.swiglu import SiluGate
from legato.nn.llama import SwiGlu


def has_grouped_kernel(device: torch.device, dtype: torch.dtype) -> bool:
    """On other GPUs torch's grouped product reads the group sizes on the host, which no graph can hold."""
    if device.type != "cuda":
        return True
    return dtype == torch.bfloat16 and torch.cuda.get_device_capability(device)[0] in (9, 10)


class Experts(nn.Module):
    """A mixture of routed and shared experts."""

    def __init__(self, config: LanguageModel, grouped: bool) -> None:
        super().__init__()
        width, inner, count = config.hidden_size, config.moe_intermediate_size, config.num_experts
        top = config.num_experts_per_tok
        self._grouped = grouped
        self.gate = nn.Linear(width, count, bias=False)
        self.gate_up = nn.Parameter(torch.empty(count, 2 * inner, width))
        self.down = nn.Parameter(torch.empty(count, width, inner))
        self.shared_experts = SwiGlu(width, config.num_shared_experts * inner)
        self.choose = ChooseExperts(count, top, rescale=config.norm_topk_prob)
        self.sort = SortByExpert(count, top)
        self.silu_gate = SiluGate(inner)
        self.mix = MixExperts(width, top)

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.flatten(0, -2)  # [tokens, width]
        shares, chosen = self.choose(self.gate(tokens))  # [tokens, top]
        outputs, rows = (self._chosen_experts if self._grouped else self._every_expert)(tokens, chosen)
        return self.mix(self.shared_experts(tokens), outputs, rows, shares).view_as(x)

    def _chosen_experts(self, tokens: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs [n, width], and each choice's row of them. Two grouped products skip the idle experts."""
        sources, rows, ends = self.sort(chosen)
        inner = self.silu_gate(functional.grouped_mm(tokens[sources], self.gate_up.mT, offs=ends))
        return functional.grouped_mm(inner, self.down.mT, offs=ends), rows

    def _every_expert(self, tokens: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """The same, by running all the experts on all the tokens."""
        inner = self.silu_gate(torch.bmm(tokens.expand(len(self.down), -1, -1), self.gate_up.mT))
        numbers = torch.arange(len(tokens), device=tokens.device)[:, None]
        return torch.bmm(inner, self.down.mT).flatten(0, 1), numbers.add(chosen, alpha=len(tokens))
