"""The gated delta rule: a step of decoding, and the forward pass over chunks of tokens.

A chunk has the matrices Q, K and V, with a row for each token, and starts from the state S. D[i, j] is the product of
the decays after token j up to and including i, and 0 if j comes after i. With * for the product of elements:

    X = (I + beta * K Kᵀ * D, below the diagonal)⁻¹     the solver
    A = Q Kᵀ * D                                        the attention within the chunk
    U = X (beta * (V - from_start * K S))               what the tokens write
    Y = from_start * Q S + A U
    S = whole_decay S + Kᵀ (to_end * U)

delta_solve finds X and A for all chunks at once. delta_forward then goes through the chunks in order, with a tile of
the state in its registers, in float32.
"""

import triton
import triton.language as tl
from pointers import BF16, F32, I32

# The columns of nn.ChunkLayout's Runs.
START = tl.constexpr(0)
LENGTH = tl.constexpr(1)
FIRST_CHUNK = tl.constexpr(2)
PARENT = tl.constexpr(3)
LAST_CHILD = tl.constexpr(4)
LOAD = tl.constexpr(5)


@triton.jit
def tile_at(buffer: tl.tensor, first: tl.tensor, rows: tl.tensor, stride: tl.tensor, cols: tl.tensor) -> tl.tensor:
    """Points to a tile of a matrix that starts at its row `first`. Only that offset may need 64 bits."""
    return buffer + first.to(tl.int64) * stride + (rows[:, None] * stride + cols[None, :])


@triton.jit
def load_heads(
    buffer: tl.tensor,
    first: tl.tensor,
    tokens: tl.tensor,
    is_real: tl.tensor,
    head: tl.tensor,
    heads: tl.tensor,
    cols: tl.tensor,
    size: tl.tensor,
) -> tl.tensor:
    """Reads one head of a chunk's tokens from [T, heads, size], with zeros for padding."""
    inside = is_real[:, None] & (cols[None, :] < size)
    return tl.load(tile_at(buffer + head * size, first, tokens, heads * size, cols), mask=inside, other=0.0)


@triton.jit
def store_heads(
    buffer: tl.tensor,
    first: tl.tensor,
    tokens: tl.tensor,
    is_real: tl.tensor,
    head: tl.tensor,
    heads: tl.tensor,
    cols: tl.tensor,
    size: tl.tensor,
    values: tl.tensor,
) -> None:
    inside = is_real[:, None] & (cols[None, :] < size)
    tl.store(tile_at(buffer + head * size, first, tokens, heads * size, cols), values.to(tl.bfloat16), mask=inside)


@triton.jit
def load_gates(
    gates: tl.tensor, number: tl.tensor, tokens: tl.tensor, chunk_size: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """Returns beta, from_start, to_end and whole_decay, as delta_solve has stored them for a head of a chunk."""
    beta = gates + number * 3 * chunk_size
    from_start = beta + chunk_size
    to_end = from_start + chunk_size
    whole_decay = tl.load(from_start + chunk_size - 1)
    return tl.load(beta + tokens), tl.load(from_start + tokens), tl.load(to_end + tokens), whole_decay


@triton.jit
def decays_between(log_decay: tl.tensor, tokens: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Returns the logarithm of from_start, and D."""
    up_to = tokens[None, :] <= tokens[:, None]
    sums = tl.sum(tl.where(up_to, log_decay[None, :], 0.0), axis=1)
    return sums, tl.where(up_to, tl.exp(sums[:, None] - sums[None, :]), 0.0)


@triton.jit
def delta_step(
    qkv: F32,  # [rows, channels]: queries, keys and values, as the convolution leaves them
    log_decays: F32,  # [rows, heads]
    betas: F32,  # [rows, heads]
    loads: I32,  # [rows]: the slot that each row starts from, or -1 for zeros
    stores: I32,  # [rows]: the slot that gets its new state, or -1 for padding
    old_states: F32,  # the same memory as states
    y: F32,  # [rows, heads, value_size]
    states: F32,  # [slots, heads, key_size, value_size]
    heads: tl.int32,
    key_heads: tl.int32,
    key_size: tl.int32,
    value_size: tl.int32,
    query_scale: tl.float32,
    eps: tl.float32,
    KEY: tl.constexpr,
    VALUES: tl.constexpr,
) -> None:
    """Reads and writes each row's state once. The grid is (tiles of a value, heads, rows)."""
    head = tl.program_id(1)
    row = tl.program_id(2)
    dims = tl.arange(0, KEY)
    cols = tl.program_id(0) * VALUES + tl.arange(0, VALUES)
    inside = (dims[:, None] < key_size) & (cols[None, :] < value_size)
    source = tl.load(loads + row)
    target = tl.load(stores + row)
    state = tl.load(
        tile_at(states, (source * heads + head) * key_size, dims, value_size, cols),
        mask=inside & (source >= 0),
        other=0.0,
    )

    width = key_heads * key_size
    inputs = qkv + row * (2 * width + heads * value_size)
    of_key_head = inputs + head // (heads // key_heads) * key_size + dims
    q = tl.load(of_key_head, mask=dims < key_size, other=0.0)
    k = tl.load(of_key_head + width, mask=dims < key_size, other=0.0)
    v = tl.load(inputs + 2 * width + head * value_size + cols, mask=cols < value_size, other=0.0)
    q *= query_scale * tl.rsqrt(tl.sum(q * q) + eps)
    k *= tl.rsqrt(tl.sum(k * k) + eps)

    state *= tl.exp(tl.load(log_decays + row * heads + head))
    written = tl.load(betas + row * heads + head) * (v - tl.sum(k[:, None] * state, axis=0))
    state += k[:, None] * written[None, :]
    tl.store(
        tile_at(states, (target * heads + head) * key_size, dims, value_size, cols), state, mask=inside & (target >= 0)
    )
    tl.store(y + (row * heads + head) * value_size + cols, tl.sum(q[:, None] * state, axis=0), mask=cols < value_size)


@triton.jit
def delta_solve(
    q: BF16,  # [T, key_heads, key_size], scaled
    k: BF16,
    log_decays: F32,  # [T, heads]
    betas: F32,
    chunk_tokens: I32,  # [chunks, CHUNK]: neighbouring tokens, and then -1
    solvers: BF16,  # [chunks, heads, CHUNK, CHUNK]
    attentions: BF16,
    gates: F32,  # [chunks, heads, 3, CHUNK]
    heads: tl.int32,
    key_heads: tl.int32,
    key_size: tl.int32,
    chunk_size: tl.int32,
    doublings: tl.int32,  # log2(CHUNK)
    CHUNK: tl.constexpr,
    KEY: tl.constexpr,
) -> None:
    """The grid is (heads * chunks)."""
    number = tl.program_id(0)
    head = number % heads
    chunk = number // heads
    tokens = tl.arange(0, CHUNK)
    first = tl.load(chunk_tokens + chunk * chunk_size)
    if first >= 0:
        is_real = tl.load(chunk_tokens + chunk * chunk_size + tokens) >= 0
        key_head = head // (heads // key_heads)
        queries = load_heads(q, first, tokens, is_real, key_head, key_heads, tl.arange(0, KEY), key_size)
        keys = load_heads(k, first, tokens, is_real, key_head, key_heads, tl.arange(0, KEY), key_size)
        beta = tl.load(betas + (first + tokens) * heads + head, mask=is_real, other=0.0)
        log_decay = tl.load(log_decays + (first + tokens) * heads + head, mask=is_real, other=0.0)

        i = tokens[:, None]
        j = tokens[None, :]
        log_from_start, decays = decays_between(log_decay, tokens)
        own_gates = gates + number * 3 * chunk_size + tokens
        tl.store(own_gates, beta)
        tl.store(own_gates + chunk_size, tl.exp(log_from_start))
        tl.store(own_gates + 2 * chunk_size, tl.exp(tl.sum(tl.where(j > i, log_decay[None, :], 0.0), axis=1)))
        attention = tl.dot(queries, tl.trans(keys)) * decays
        tl.store(tile_at(attentions, number * chunk_size, tokens, chunk_size, tokens), attention.to(tl.bfloat16))

        # The inverses of the diagonal blocks of one size give those of the blocks of twice the size.
        system = tl.where(j < i, beta[:, None] * tl.dot(keys, tl.trans(keys)) * decays, 0.0)
        inverse = tl.where(i == j, 1.0, tl.where((i ^ j) == 1, -system, 0.0))
        for level in range(1, doublings):
            joining = tl.where((i ^ j) >> level == 1, system, 0.0)
            inverse -= tl.dot(tl.dot(inverse, joining, input_precision="tf32"), inverse, input_precision="tf32")
        tl.store(tile_at(solvers, number * chunk_size, tokens, chunk_size, tokens), inverse.to(tl.bfloat16))


@triton.jit
def delta_forward(
    q: BF16,  # [T, key_heads, key_size], scaled
    k: BF16,
    v: BF16,  # [T, heads, value_size]
    solvers: BF16,
    attentions: BF16,
    gates: F32,
    runs: I32,  # [chunks, run_size]
    used_runs: I32,  # [1]
    stored_states: F32,  # [slots, heads, key_size, value_size]
    y: BF16,  # [T, heads, value_size]; written unless for_backward, and not for padding
    last_states: F32,  # [chunks, heads, key_size, value_size]: the state after each run
    states: BF16,  # [chunks, heads, key_size, value_size]: the state before each chunk; written if for_backward
    writes: BF16,  # [chunks, heads, CHUNK, value_size]: U; written if for_backward
    heads: tl.int32,
    key_heads: tl.int32,
    key_size: tl.int32,
    value_size: tl.int32,
    chunk_size: tl.int32,
    run_size: tl.int32,
    for_backward: tl.int32,
    CHUNK: tl.constexpr,
    KEY: tl.constexpr,
    VALUES: tl.constexpr,
) -> None:
    """The grid is (tiles of a value, heads)."""
    head = tl.program_id(1)
    key_head = head // (heads // key_heads)
    tokens = tl.arange(0, CHUNK)
    dims = tl.arange(0, KEY)
    cols = tl.program_id(0) * VALUES + tl.arange(0, VALUES)
    inside = (dims[:, None] < key_size) & (cols[None, :] < value_size)

    for run in range(tl.load(used_runs)):
        about = runs + run * run_size
        start = tl.load(about + START)
        length = tl.load(about + LENGTH)
        first_chunk = tl.load(about + FIRST_CHUNK)
        parent = tl.load(about + PARENT)
        slot = tl.load(about + LOAD)
        of_parent = tile_at(last_states, (parent * heads + head) * key_size, dims, value_size, cols)
        in_slot = tile_at(stored_states, (slot * heads + head) * key_size, dims, value_size, cols)
        state = tl.load(of_parent, mask=inside & (parent >= 0), other=0.0)
        state += tl.load(in_slot, mask=inside & (parent < 0) & (slot >= 0), other=0.0)

        for chunk in range(tl.cdiv(length, chunk_size)):
            number = (first_chunk + chunk) * heads + head
            first = start + chunk * chunk_size
            is_real = chunk * chunk_size + tokens < length
            keys = load_heads(k, first, tokens, is_real, key_head, key_heads, dims, key_size)
            values = load_heads(v, first, tokens, is_real, head, heads, cols, value_size)
            solver = tl.load(tile_at(solvers, number * chunk_size, tokens, chunk_size, tokens))
            beta, from_start, to_end, whole_decay = load_gates(gates, number, tokens, chunk_size)

            rounded = state.to(tl.bfloat16)
            errors = values.to(tl.float32) - from_start[:, None] * tl.dot(keys, rounded)
            written = tl.dot(solver, (beta[:, None] * errors).to(tl.bfloat16))
            if for_backward != 0:
                tl.store(tile_at(states, number * key_size, dims, value_size, cols), rounded, mask=inside)
                own_writes = tile_at(writes, number * chunk_size, tokens, value_size, cols)
                tl.store(own_writes, written.to(tl.bfloat16), mask=cols[None, :] < value_size)
            else:
                queries = load_heads(q, first, tokens, is_real, key_head, key_heads, dims, key_size)
                attention = tl.load(tile_at(attentions, number * chunk_size, tokens, chunk_size, tokens))
                output = tl.dot(attention, written.to(tl.bfloat16), from_start[:, None] * tl.dot(queries, rounded))
                store_heads(y, first, tokens, is_real, head, heads, cols, value_size, output)
            state = tl.dot(tl.trans(keys), (to_end[:, None] * written).to(tl.bfloat16), whole_decay * state)

        tl.store(tile_at(last_states, (run * heads + head) * key_size, dims, value_size, cols), state, mask=inside)
        tl.debug_barrier()  # other threads of this program may read the state, for a child of the run
