"""Flash attention over packed rows, forward and backward, as in FlashAttention-2.

A tile of queries may hold the end of one row and the start of the next, and each query sees a shared span of keys
and a span of its own. The kernels visit only blocks of keys that some query of the tile sees, and compute a mask only
for the blocks that not all of them see. They use no atomics, so their results are deterministic.
"""

import triton
import triton.language as tl
from attention import (
    FAR,
    LOG2_E,
    OWN_SPAN,
    SHARED_SPAN,
    add_to_softmax,
    before_cap,
    capped,
    empty_softmax,
    finish_softmax,
    load_heads,
    load_span,
    slots_of,
    store_heads,
    within,
)
from pointers import BF16, F32, I32


@triton.jit
def next_run(
    starts: tl.tensor, ends: tl.tensor, pending: tl.tensor, QUERIES: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Takes the pending spans that start first, which are those of one row or one prompt.

    It returns their starts and ends, with empty spans for the other queries, and what remains pending.
    In a sliding window a row's spans start one key apart, so all within a tile of the first count as one run.
    """
    first = tl.min(tl.where(pending, starts, FAR))
    taken = pending & (starts < first + QUERIES)
    return tl.where(taken, starts, FAR), tl.where(taken, ends, 0), pending & ~taken


@triton.jit
def count_blocks(
    first: tl.tensor, end: tl.tensor, clear_from: tl.tensor, clear_to: tl.tensor, BLOCK: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Cuts the positions from first to end into blocks. Those between clear_from and clear_to need no mask.

    It returns the number of blocks before the clear ones, the number of clear blocks, and the number of all others.
    """
    before = tl.cdiv(clear_from - first, BLOCK)
    clear = tl.maximum((clear_to - first) // BLOCK - before, 0)
    return before, clear, tl.cdiv(end - first, BLOCK) - clear


@triton.jit
def block_number(i: tl.tensor, before: tl.tensor, clear: tl.tensor, MASKED: tl.constexpr) -> tl.tensor:
    """Returns the number of the i-th masked block, or of the i-th clear block."""
    return tl.where(i < before, i, i + clear) if MASKED else before + i


@triton.jit
def before_end(positions: tl.tensor, end: tl.tensor, MASKED: tl.constexpr) -> tl.tensor:
    """Says which positions of a block exist. In a clear block all do, which the compiler could not know."""
    return positions < end if MASKED else tl.full(positions.shape, True, tl.int1)


@triton.jit
def tile_of_queries(QUERIES: tl.constexpr) -> tl.tensor:
    # Later tokens see more keys. Their tiles start first, so that the short tiles fill the gaps at the end.
    return (tl.num_programs(1) - 1 - tl.program_id(1)) * QUERIES + tl.arange(0, QUERIES)


@triton.jit
def flash_forward(
    q: BF16,
    k: BF16,
    v: BF16,
    pages: I32,
    ranges: I32,
    sinks: F32,  # [heads]
    output: BF16,
    log_sums: F32,  # [heads, tokens]: the log of the softmax's denominator, for the backward pass
    tokens: tl.int32,
    heads: tl.int32,
    kv_heads: tl.int32,
    head_size: tl.int32,
    page_size: tl.int32,
    has_sinks: tl.int32,
    scale: tl.float32,
    cap: tl.float32,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
    HEAD: tl.constexpr,
) -> None:
    """The grid is (heads, tiles of queries)."""
    head = tl.program_id(0)
    kv_head = head // (heads // kv_heads)
    rows = tile_of_queries(QUERIES)
    is_row = rows < tokens
    queries = load_heads(q, rows * heads + head, is_row, head_size, HEAD)

    largest, total, weighted = empty_softmax(QUERIES, HEAD)
    if has_sinks != 0:
        largest = total + tl.load(sinks + head) * LOG2_E
        total += 1
    for span in range(SHARED_SPAN, OWN_SPAN + 1):
        all_starts, all_ends = load_span(ranges, rows, is_row, span)
        pending = all_starts < all_ends
        while tl.max(pending.to(tl.int32)) > 0:
            starts, ends, pending = next_run(all_starts, all_ends, pending, QUERIES)
            first, end = tl.min(starts), tl.max(ends)
            before, clear, masked = count_blocks(first, end, tl.max(starts), tl.min(ends), KEYS)
            for MASKED in tl.static_range(2):
                for i in range(masked if MASKED else clear):
                    positions = first + block_number(i, before, clear, MASKED) * KEYS + tl.arange(0, KEYS)
                    is_key = before_end(positions, end, MASKED)
                    indices = slots_of(positions, is_key, pages, page_size) * kv_heads + kv_head
                    keys = load_heads(k, indices, is_key, head_size, HEAD)
                    values = load_heads(v, indices, is_key, head_size, HEAD)
                    products = capped(tl.dot(queries, tl.trans(keys)), scale, cap)
                    if MASKED:
                        visible = within(positions[None, :], starts[:, None], ends[:, None])
                        products = tl.where(visible, products, -float("inf"))
                    largest, total, weighted = add_to_softmax(largest, total, weighted, products, scale, values)

    attended, log_sum = finish_softmax(largest, total, weighted)
    store_heads(output, rows * heads + head, is_row, attended, head_size, HEAD)
    tl.store(log_sums + head * tokens + rows, log_sum, mask=is_row)


@triton.jit
def flash_query_grads(
    q: BF16,
    k: BF16,
    v: BF16,
    ranges: I32,
    output: BF16,
    log_sums: F32,
    grad_output: BF16,
    grad_q: BF16,
    mean_grads: F32,  # [heads, tokens]: the weighted mean of the weights' gradients, for flash_key_grads
    tokens: tl.int32,
    heads: tl.int32,
    kv_heads: tl.int32,
    head_size: tl.int32,
    scale: tl.float32,
    cap: tl.float32,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
    HEAD: tl.constexpr,
) -> None:
    """The grid is (heads, tiles of queries). The keys lie in order, without a page table."""
    head = tl.program_id(0)
    kv_head = head // (heads // kv_heads)
    rows = tile_of_queries(QUERIES)
    is_row = rows < tokens
    queries = load_heads(q, rows * heads + head, is_row, head_size, HEAD)
    attended = load_heads(output, rows * heads + head, is_row, head_size, HEAD)
    grad_attended = load_heads(grad_output, rows * heads + head, is_row, head_size, HEAD)
    log_sum = tl.load(log_sums + head * tokens + rows, mask=is_row, other=0.0)
    mean_grad = tl.sum(attended.to(tl.float32) * grad_attended.to(tl.float32), 1)
    tl.store(mean_grads + head * tokens + rows, mean_grad, mask=is_row)

    grad_queries = tl.zeros([QUERIES, HEAD], tl.float32)
    for span in range(SHARED_SPAN, OWN_SPAN + 1):
        all_starts, all_ends = load_span(ranges, rows, is_row, span)
        pending = all_starts < all_ends
        while tl.max(pending.to(tl.int32)) > 0:
            starts, ends, pending = next_run(all_starts, all_ends, pending, QUERIES)
            first, end = tl.min(starts), tl.max(ends)
            before, clear, masked = count_blocks(first, end, tl.max(starts), tl.min(ends), KEYS)
            for MASKED in tl.static_range(2):
                for i in range(masked if MASKED else clear):
                    positions = first + block_number(i, before, clear, MASKED) * KEYS + tl.arange(0, KEYS)
                    is_key = before_end(positions, end, MASKED)
                    keys = load_heads(k, positions * kv_heads + kv_head, is_key, head_size, HEAD)
                    values = load_heads(v, positions * kv_heads + kv_head, is_key, head_size, HEAD)
                    products = capped(tl.dot(queries, tl.trans(keys)), scale, cap)
                    scores = products * (scale * LOG2_E) - log_sum[:, None]
                    if MASKED:
                        visible = within(positions[None, :], starts[:, None], ends[:, None])
                        scores = tl.where(visible, scores, -float("inf"))
                    grad_scores = tl.exp2(scores) * (tl.dot(grad_attended, tl.trans(values)) - mean_grad[:, None])
                    grad_scores = before_cap(grad_scores, products, scale, cap)
                    grad_queries = tl.dot(grad_scores.to(keys.dtype), keys, grad_queries)

    store_heads(grad_q, rows * heads + head, is_row, grad_queries * scale, head_size, HEAD)


@triton.jit
def flash_key_grads(
    q: BF16,
    k: BF16,
    v: BF16,
    ranges: I32,
    readers: I32,  # [tiles of keys, 4]: the run of queries that see some of the tile, and a run that sees all of it
    log_sums: F32,
    mean_grads: F32,
    grad_output: BF16,
    grad_k: BF16,  # [tokens, heads, head_size]: the caller sums over the query heads that share a key head
    grad_v: BF16,
    tokens: tl.int32,
    heads: tl.int32,
    kv_heads: tl.int32,
    head_size: tl.int32,
    scale: tl.float32,
    cap: tl.float32,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
    HEAD: tl.constexpr,
) -> None:
    """The grid is (heads, tiles of keys). The scores are transposed, so that no product needs its operand turned."""
    head = tl.program_id(0)
    kv_head = head // (heads // kv_heads)
    positions = tl.program_id(1) * KEYS + tl.arange(0, KEYS)
    is_key = positions < tokens
    keys = load_heads(k, positions * kv_heads + kv_head, is_key, head_size, HEAD)
    values = load_heads(v, positions * kv_heads + kv_head, is_key, head_size, HEAD)

    bounds = readers + 4 * tl.program_id(1)
    first, end = tl.load(bounds), tl.load(bounds + 1)
    before, clear, masked = count_blocks(first, end, tl.load(bounds + 2), tl.load(bounds + 3), QUERIES)

    grad_keys = tl.zeros([KEYS, HEAD], tl.float32)
    grad_values = tl.zeros([KEYS, HEAD], tl.float32)
    for MASKED in tl.static_range(2):
        for i in range(masked if MASKED else clear):
            rows = first + block_number(i, before, clear, MASKED) * QUERIES + tl.arange(0, QUERIES)
            is_row = before_end(rows, end, MASKED)
            queries = load_heads(q, rows * heads + head, is_row, head_size, HEAD)
            grad_attended = load_heads(grad_output, rows * heads + head, is_row, head_size, HEAD)
            log_sum = tl.load(log_sums + head * tokens + rows, mask=is_row, other=0.0)
            mean_grad = tl.load(mean_grads + head * tokens + rows, mask=is_row, other=0.0)

            products = capped(tl.dot(keys, tl.trans(queries)), scale, cap)
            scores = products * (scale * LOG2_E) - log_sum[None, :]
            if MASKED:
                shared_starts, shared_ends = load_span(ranges, rows, is_row, SHARED_SPAN)
                own_starts, own_ends = load_span(ranges, rows, is_row, OWN_SPAN)
                visible = within(positions[:, None], shared_starts[None, :], shared_ends[None, :])
                visible |= within(positions[:, None], own_starts[None, :], own_ends[None, :])
                scores = tl.where(visible, scores, -float("inf"))
            weights = tl.exp2(scores)
            grad_values = tl.dot(weights.to(values.dtype), grad_attended, grad_values)
            grad_scores = weights * (tl.dot(values, tl.trans(grad_attended)) - mean_grad[None, :])
            grad_scores = before_cap(grad_scores, products, scale, cap)
            grad_keys = tl.dot(grad_scores.to(queries.dtype), queries, grad_keys)

    store_heads(grad_k, positions * heads + head, is_key, grad_keys * scale, head_size, HEAD)
    store_heads(grad_v, positions * heads + head, is_key, grad_values, head_size, HEAD)
