"""The linear layers of a mixture of experts: each row is multiplied by the matrix of the expert that it has chosen.

The caller sorts the tokens' choices by expert, and cuts them into tiles that each have one expert. The kernels gather
and scatter the rows themselves, so no sorted copy of the activations exists. An expert that nobody chose is not read.

An operand has a row for each choice, or a row for each token. Its "repeat" is the number of choices that share a row.
"""

import triton
import triton.language as tl
from pointers import BF16, F32, I32


@triton.jit
def load_choices(
    matrix: tl.tensor, choices: tl.tensor, real: tl.tensor, repeat: tl.tensor, columns: tl.tensor, width: tl.tensor
) -> tl.tensor:
    """Returns some columns of the choices' rows, and zeros for the choices that only fill up a tile."""
    starts = (choices // repeat).to(tl.int64) * width
    inside = real[:, None] & (columns[None, :] < width)
    return tl.load(matrix + starts[:, None] + columns[None, :], mask=inside, other=0.0)


@triton.jit
def load_weights(
    matrix: tl.tensor,
    inputs: tl.tensor,
    input_count: tl.tensor,
    input_stride: tl.tensor,
    outputs: tl.tensor,
    output_count: tl.tensor,
    output_stride: tl.tensor,
) -> tl.tensor:
    """Returns a tile [inputs, outputs]. One of the strides is 1, which the compiler sees, as they are constants."""
    inside = (inputs[:, None] < input_count) & (outputs[None, :] < output_count)
    return tl.load(matrix + inputs[:, None] * input_stride + outputs[None, :] * output_stride, mask=inside, other=0.0)


@triton.jit
def experts_product(
    x: BF16,  # [choices / x_repeat, inputs]
    weight: BF16,  # for each expert, a matrix with inputs * outputs elements
    low_rank: BF16,  # [choices, rank]
    lora: BF16,  # for each expert, a matrix with rank * outputs elements
    order: I32,  # [choices], sorted by expert
    tiles: I32,  # [tiles, 3]: the expert, and where the tile starts and ends in order
    y: BF16,  # [choices, outputs]
    x_repeat: tl.int32,
    inputs: tl.int32,
    outputs: tl.int32,
    rank: tl.int32,  # 0 without LoRA
    weight_input_stride: tl.int32,
    weight_output_stride: tl.int32,
    lora_input_stride: tl.int32,
    lora_output_stride: tl.int32,
    scale: tl.float32,
    ROWS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    INPUTS: tl.constexpr,
    RANK: tl.constexpr,
) -> None:
    """The grid is (tiles of outputs, tiles of choices). Programs that run together thus share rows and an expert."""
    entry = tiles + 3 * tl.program_id(1)
    first = tl.load(entry + 1)
    end = tl.load(entry + 2)
    if first < end:
        expert = tl.load(entry).to(tl.int64)
        places = first + tl.arange(0, ROWS)
        real = places < end
        choices = tl.load(order + places, mask=real, other=0)
        tile_outputs = tl.program_id(0) * OUTPUTS + tl.arange(0, OUTPUTS)

        total = tl.zeros([ROWS, OUTPUTS], tl.float32)
        own_weight = weight + expert * (inputs * outputs)
        for start in range(0, inputs, INPUTS):
            tile_inputs = start + tl.arange(0, INPUTS)
            x_tile = load_choices(x, choices, real, x_repeat, tile_inputs, inputs)
            weight_tile = load_weights(
                own_weight, tile_inputs, inputs, weight_input_stride, tile_outputs, outputs, weight_output_stride
            )
            total = tl.dot(x_tile, weight_tile, total)

        own_lora = lora + expert * (rank * outputs)
        for start in tl.range(0, rank, RANK, num_stages=1):
            ranks = start + tl.arange(0, RANK)
            low_rank_tile = load_choices(low_rank, choices, real, 1, ranks, rank)
            lora_tile = load_weights(
                own_lora, ranks, rank, lora_input_stride, tile_outputs, outputs, lora_output_stride
            )
            total = tl.dot(low_rank_tile, lora_tile, total)

        starts = choices.to(tl.int64) * outputs
        inside = real[:, None] & (tile_outputs[None, :] < outputs)
        tl.store(y + starts[:, None] + tile_outputs[None, :], (total * scale).to(tl.bfloat16), mask=inside)


@triton.jit
def experts_weight_grad(
    grad_y: BF16,  # [choices / grad_y_repeat, outputs]
    x: BF16,  # [choices / x_repeat, inputs]
    order: I32,  # [choices], sorted by expert
    bounds: I32,  # [experts, 2]: where each expert starts and ends in order
    grad: F32,  # [experts, outputs, inputs]
    grad_y_repeat: tl.int32,
    x_repeat: tl.int32,
    inputs: tl.int32,
    outputs: tl.int32,
    ROWS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    INPUTS: tl.constexpr,
) -> None:
    """The grid is (tiles of inputs, tiles of outputs, experts). One program makes each sum, so its order is fixed."""
    expert = tl.program_id(2)
    first = tl.load(bounds + 2 * expert)
    end = tl.load(bounds + 2 * expert + 1)
    tile_inputs = tl.program_id(0) * INPUTS + tl.arange(0, INPUTS)
    tile_outputs = tl.program_id(1) * OUTPUTS + tl.arange(0, OUTPUTS)

    total = tl.zeros([OUTPUTS, INPUTS], tl.float32)
    for start in range(first, end, ROWS):
        places = start + tl.arange(0, ROWS)
        real = places < end
        choices = tl.load(order + places, mask=real, other=0)
        grad_y_tile = load_choices(grad_y, choices, real, grad_y_repeat, tile_outputs, outputs)
        total = tl.dot(tl.trans(grad_y_tile), load_choices(x, choices, real, x_repeat, tile_inputs, inputs), total)

    own_grad = grad + expert.to(tl.int64) * (inputs * outputs)
    inside = (tile_outputs[:, None] < outputs) & (tile_inputs[None, :] < inputs)
    tl.store(own_grad + tile_outputs[:, None] * inputs + tile_inputs[None, :], total, mask=inside)
