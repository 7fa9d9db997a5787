"""Up to three linear layers on the same few rows, each with its LoRA, in one kernel.

With few rows a product takes as long as reading its weights. So the point is to read each weight once, where it lies,
with every multiprocessor. A narrow layer has too few tiles for that, so the sum over its inputs is split as well.
"""

import triton
import triton.language as tl
from pointers import BF16, F32


@triton.jit
def load_tile(
    matrix: tl.tensor, rows: tl.tensor, row_count: tl.tensor, columns: tl.tensor, column_count: tl.tensor
) -> tl.tensor:
    inside = (rows[:, None] < row_count) & (columns[None, :] < column_count)
    return tl.load(matrix + rows[:, None] * column_count + columns[None, :], mask=inside, other=0.0)


@triton.jit
def project(
    x: BF16,  # [rows, inputs]
    weight0: BF16,  # [outputs0, inputs]
    a0: BF16,  # [rank0, inputs]
    b0: BF16,  # [outputs0, rank0]
    weight1: BF16,
    a1: BF16,
    b1: BF16,
    weight2: BF16,
    a2: BF16,
    b2: BF16,
    partials: F32,  # [splits, rows, outputs0 + outputs1 + outputs2]: the caller sums over the splits
    rows: tl.int32,
    inputs: tl.int32,
    split_inputs: tl.int32,  # a multiple of INPUTS
    outputs0: tl.int32,
    outputs1: tl.int32,  # 0 for a layer that is absent
    outputs2: tl.int32,
    rank0: tl.int32,  # 0 for a layer without LoRA
    rank1: tl.int32,
    rank2: tl.int32,
    scale0: tl.float32,
    scale1: tl.float32,
    scale2: tl.float32,
    ROWS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    INPUTS: tl.constexpr,
    RANK: tl.constexpr,
) -> None:
    """The grid is (tiles of rows, tiles of the outputs of each layer in turn, splits)."""
    tile = tl.program_id(1)
    weight, a, b, outputs, rank, scale, offset = weight0, a0, b0, outputs0, rank0, scale0, 0
    if tile >= tl.cdiv(outputs0, OUTPUTS) + tl.cdiv(outputs1, OUTPUTS):
        tile -= tl.cdiv(outputs0, OUTPUTS) + tl.cdiv(outputs1, OUTPUTS)
        weight, a, b, outputs, rank, scale, offset = weight2, a2, b2, outputs2, rank2, scale2, outputs0 + outputs1
    elif tile >= tl.cdiv(outputs0, OUTPUTS):
        tile -= tl.cdiv(outputs0, OUTPUTS)
        weight, a, b, outputs, rank, scale, offset = weight1, a1, b1, outputs1, rank1, scale1, outputs0

    tile_rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    tile_outputs = tile * OUTPUTS + tl.arange(0, OUTPUTS)
    ranks = tl.arange(0, RANK)
    split = tl.program_id(2)
    has_lora = rank0 + rank1 + rank2 > 0  # a constant in the compiled kernel, unlike rank

    # Every tile computes LoRA's x·Aᵀ for itself. A is small and stays in the cache, and a kernel of its own costs more.
    y = tl.zeros([ROWS, OUTPUTS], tl.float32)
    low_rank = tl.zeros([ROWS, RANK], tl.float32)
    for start in range(0, split_inputs, INPUTS):
        tile_inputs = split * split_inputs + start + tl.arange(0, INPUTS)
        x_tile = load_tile(x, tile_rows, rows, tile_inputs, inputs)
        y = tl.dot(x_tile, tl.trans(load_tile(weight, tile_outputs, outputs, tile_inputs, inputs)), y)
        if has_lora:
            low_rank = tl.dot(x_tile, tl.trans(load_tile(a, ranks, rank, tile_inputs, inputs)), low_rank)
    if has_lora:
        b_tile = load_tile(b, tile_outputs, outputs, ranks, rank)
        y = tl.dot((low_rank * scale).to(b_tile.dtype), tl.trans(b_tile), y)

    width = outputs0 + outputs1 + outputs2
    places = (split * rows + tile_rows[:, None]) * width + offset + tile_outputs[None, :]
    inside = (tile_rows[:, None] < rows) & (tile_outputs[None, :] < outputs)
    tl.store(partials + places, y.to(partials.dtype.element_ty), mask=inside)
