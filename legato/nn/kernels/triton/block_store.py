"""The Triton source of the operations in `legato.nn.kernels.block_store`."""

# mypy: allow-untyped-defs, allow-incomplete-defs
import triton
import triton.language as tl


@triton.jit
def _turned(source, column, inside, turns, cosines, sines):
    values = tl.load(source + column, inside, 0.0)
    partners = tl.load(source + (column ^ 1), turns, 0.0)
    return (values.to(tl.float32) * cosines + partners.to(tl.float32) * sines).to(values.dtype)


@triton.jit
def store_block(
    qkv,
    cos,
    sin,
    store,
    pages,
    q,
    page_stride,
    FRAMES: tl.constexpr,
    BRANCHES: tl.constexpr,
    WIDTH: tl.constexpr,
    SIZE: tl.constexpr,
    BLOCK: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    row = tl.program_id(1).to(tl.int64)
    vector = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    frame, branch = vector // BRANCHES, vector % BRANCHES
    column = tl.arange(0, COLUMNS)[None, :]
    inside = (frame < FRAMES) & (column < WIDTH)
    turns = (frame < FRAMES) & (column < SIZE)
    angle = (row * FRAMES + frame) * SIZE + column
    cosines, sines = tl.load(cos + angle, turns, 1.0), tl.load(sin + angle, turns, 0.0)

    at = (row * FRAMES * BRANCHES + vector) * WIDTH
    source = qkv + 3 * at
    key = store + tl.load(pages + row) * page_stride + (frame * 2 * BRANCHES + branch) * WIDTH + column
    tl.store(q + at + column, _turned(source, column, inside, turns, cosines, sines), inside)
    tl.store(key, _turned(source + WIDTH, column, inside, turns, cosines, sines), inside)
    tl.store(key + BRANCHES * WIDTH, tl.load(source + 2 * WIDTH + column, inside, 0.0), inside)
