"""The Triton source of the operations in `legato.nn.kernels.routing`."""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["tokens"])
def choose_experts(
    logits, shares, chosen, tokens,
    EXPERTS: tl.constexpr, TOP: tl.constexpr, RESCALE: tl.constexpr,
    TOKENS: tl.constexpr, EXPERT_BLOCK: tl.constexpr, TOP_BLOCK: tl.constexpr,
):  # fmt: skip
    token = tl.program_id(0) * TOKENS + tl.arange(0, TOKENS)[:, None]
    expert, rank = tl.arange(0, EXPERT_BLOCK)[None, :], tl.arange(0, TOP_BLOCK)[None, :]
    left = (token < tokens) & (expert < EXPERTS)
    scores = tl.load(logits + token * EXPERTS + expert, left, -float("inf")).to(tl.float32)
    odds = tl.exp(scores - tl.max(scores, 1)[:, None])
    # A NaN equals nothing, and a token that has overflowed must still choose experts that exist.
    scores = tl.where(scores == scores, scores, float("inf"))

    best_odds = tl.zeros([TOKENS, TOP_BLOCK], tl.float32)
    best = tl.zeros([TOKENS, TOP_BLOCK], tl.int32)
    for place in tl.static_range(TOP):
        peak = tl.max(tl.where(left, scores, -float("inf")), 1)[:, None]
        winner = tl.min(tl.where(left & (scores == peak), expert, EXPERT_BLOCK), 1)[:, None]
        best = tl.where(rank == place, winner, best)
        best_odds = tl.where(
            rank == place, tl.sum(tl.where(expert == winner, odds, 0.0), 1)[:, None], best_odds
        )
        left &= expert != winner
    mass = tl.sum(best_odds, 1) if RESCALE else tl.sum(odds, 1)
    inside = (token < tokens) & (rank < TOP)
    tl.store(shares + token * TOP + rank, best_odds / mass[:, None], inside)
    tl.store(chosen + token * TOP + rank, best.to(tl.int64), inside)


@triton.jit(do_not_specialize=["choices"])
def sort_by_expert(chosen, tokens, rows, ends, choices, TOP: tl.constexpr, BLOCK: tl.constexpr):
    """A counting sort. Each expert's program counts the choices of earlier experts, then places its own."""
    expert = tl.program_id(0)
    end = 0
    for start in range(0, choices, BLOCK):
        choice = start + tl.arange(0, BLOCK)
        end += tl.sum((tl.load(chosen + choice, choice < choices, expert) < expert).to(tl.int32), 0)
    for start in range(0, choices, BLOCK):
        choice = start + tl.arange(0, BLOCK)
        mine = tl.load(chosen + choice, choice < choices, -1) == expert
        row = end + tl.cumsum(mine.to(tl.int32), 0) - 1
        tl.store(rows + choice, row.to(tl.int64), mine)
        tl.store(tokens + row, (choice // TOP).to(tl.int64), mine)
        end += tl.sum(mine.to(tl.int32), 0)
    tl.store(ends + expert, end)


@triton.jit(do_not_specialize=["tokens"])
def mix_experts(
    base, outputs, rows, shares, mixed, tokens, WIDTH: tl.constexpr, TOP: tl.constexpr, BLOCK: tl.constexpr
):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    token, column = at // WIDTH, at % WIDTH
    inside = token < tokens
    total = tl.load(base + at, inside, 0.0).to(tl.float32)
    for place in tl.static_range(TOP):
        row = tl.load(rows + token * TOP + place, inside, 0)
        share = tl.load(shares + token * TOP + place, inside, 0.0)
        total += share * tl.load(outputs + row * WIDTH + column, inside, 0.0).to(tl.float32)
    tl.store(mixed + at, total.to(mixed.dtype.element_ty), inside)
