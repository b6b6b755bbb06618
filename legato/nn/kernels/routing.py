"""What a mixture of experts does around its grouped products: choose, sort, and mix the results."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from legato.nn.kernels.launch import Cost, blocks, launch, nbytes, power_of_two
from legato.nn.kernels.op import Draw, Op

_BLOCK = 1024
_TOKENS = 8


class ChooseExperts(Op):
    """Routes each token: logits [tokens, experts] to float32 shares and int64 experts, both [tokens, top],
    the likeliest first.

    Of equal logits, the first wins. With `rescale`, a token's shares add up to 1.
    """

    def __init__(self, experts: int, top: int, *, rescale: bool) -> None:
        super().__init__()
        self.experts, self.top, self.rescale = experts, top, rescale

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        for tokens in (1, 256):
            yield (draw(tokens, self.experts),)

    def torch_form(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        chosen = logits.argsort(dim=-1, descending=True, stable=True)[:, : self.top].contiguous()
        if self.rescale:
            return logits.gather(-1, chosen).softmax(-1, dtype=torch.float32), chosen
        return logits.softmax(-1, dtype=torch.float32).gather(-1, chosen), chosen

    def triton_form(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        shares = logits.new_empty(len(logits), self.top, dtype=torch.float32)
        chosen = torch.empty_like(shares, dtype=torch.int64)
        launch(
            "routing.choose_experts",
            (blocks(len(logits), _TOKENS),),
            Cost(nbytes(logits, shares, chosen), flops=(4 + self.top) * logits.numel()),
            logits=logits.contiguous(),
            shares=shares,
            chosen=chosen,
            tokens=len(logits),
            EXPERTS=self.experts,
            TOP=self.top,
            RESCALE=self.rescale,
            TOKENS=_TOKENS,
            EXPERT_BLOCK=power_of_two(self.experts),
            TOP_BLOCK=power_of_two(self.top),
        )
        return shares, chosen


class SortByExpert(Op):
    """Lays the choices [tokens, top] out in rows, an expert's together.

    Gives each row's token [tokens * top], each choice's row [tokens, top], and where each expert's rows end
    ([experts] int32).
    """

    def __init__(self, experts: int, top: int) -> None:
        super().__init__()
        self.experts, self.top = experts, top

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        for tokens in (1, 256):
            yield (draw(tokens, self.experts).topk(self.top).indices,)

    def torch_form(self, chosen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        experts, order = chosen.flatten().sort(stable=True)
        numbers = torch.arange(self.experts, device=chosen.device)
        ends = torch.searchsorted(experts, numbers, right=True, out_int32=True)
        rows = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=order.device))
        return order // self.top, rows.view_as(chosen), ends

    def triton_form(self, chosen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tokens, rows = chosen.new_empty(chosen.numel()), chosen.new_empty(chosen.shape)
        ends = chosen.new_empty(self.experts, dtype=torch.int32)
        launch(
            "routing.sort_by_expert",
            (self.experts,),
            Cost(nbytes(chosen, tokens, rows, ends)),
            chosen=chosen.contiguous(),
            tokens=tokens,
            rows=rows,
            ends=ends,
            choices=chosen.numel(),
            TOP=self.top,
            BLOCK=_BLOCK,
        )
        return tokens, rows, ends


class MixExperts(Op):
    """Adds to `base` [tokens, width] each token's `rows` [tokens, top] of `outputs`, times its `shares`."""

    def __init__(self, width: int, top: int) -> None:
        super().__init__()
        self.width, self.top = width, top

    def examples(self, draw: Draw) -> Iterator[tuple[Any, ...]]:
        for tokens in (1, 128):
            rows = draw.permutation(tokens * self.top).view(tokens, self.top)
            shares = draw(tokens, self.top, dtype=torch.float32)
            yield draw(tokens, self.width), draw(tokens * self.top, self.width), rows, shares

    def torch_form(self, base: Tensor, outputs: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
        return base + (outputs[rows] * shares[..., None]).sum(1).to(base.dtype)

    def triton_form(self, base: Tensor, outputs: Tensor, rows: Tensor, shares: Tensor) -> Tensor:
        mixed = base.new_empty(base.shape)
        launch(
            "routing.mix_experts",
            (blocks(base.numel(), _BLOCK),),
            Cost(nbytes(rows, shares) + (2 + self.top) * base.nbytes, flops=2 * self.top * base.numel()),
            base=base.contiguous(),
            outputs=outputs.contiguous(),
            rows=rows.contiguous(),
            shares=shares.contiguous(),
            mixed=mixed,
            tokens=len(base),
            WIDTH=self.width,
            TOP=self.top,
            BLOCK=_BLOCK,
        )
        return mixed
