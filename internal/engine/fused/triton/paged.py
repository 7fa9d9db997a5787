"""Attention for decoding: one query for each row, over a paged KV cache.

Each span of keys is split, so that a few long rows still keep the whole GPU busy, as in Flash-Decoding.
paged_attention attends to each split alone, and merge_splits joins the results. Neighbouring rows with the same prompt
attend to it together, so it is read once for all of them.
"""

import triton
import triton.language as tl
from attention import (
    FAR,
    LOG2_E,
    NO_SCORE,
    OWN_SPAN,
    SHARED_SPAN,
    add_to_softmax,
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
def rows_led(ranges: tl.tensor, rows: tl.tensor, most: tl.tensor, ROWS: tl.constexpr) -> tl.tensor:
    """Returns for how many rows, from its own on, this program reads the prompt. It is 0 if another program does."""
    row = tl.program_id(0)
    others = tl.arange(0, ROWS)
    _, prompt_ends = load_span(ranges, others, others < rows, SHARED_SPAN)
    # All prompts lie in one page table, so where one ends tells it from the others.
    differs = prompt_ends != tl.sum(tl.where(others == row, prompt_ends, 0))
    group_start = tl.max(tl.where(differs & (others < row), others + 1, 0))
    group_end = tl.minimum(tl.min(tl.where(differs & (others > row), others, rows)), rows)
    return tl.where((row - group_start) % most == 0, tl.minimum(group_end - row, most), 0)


@triton.jit
def attend_to_split(
    buffers: tl.tuple,
    sizes: tl.tuple,
    span: tl.constexpr,
    split: tl.tensor,
    splits: tl.tensor,
    row_count: tl.tensor,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
    HEAD: tl.constexpr,
) -> None:
    """Attends to one split of a span, for row_count rows and all their query heads that share this key head."""
    q, k, v, pages, ranges, partials, log_sums = buffers
    rows, heads, kv_heads, head_size, page_size, shortest_split, scale, cap = sizes
    kv_head = tl.program_id(1)
    group = heads // kv_heads
    lanes = tl.arange(0, QUERIES)
    is_query = lanes < row_count * group
    query_rows = tl.program_id(0) + lanes // group
    query_indices = query_rows * heads + kv_head * group + lanes % group

    starts, ends = load_span(ranges, query_rows, is_query, span)
    span_start = tl.min(tl.where(is_query, starts, FAR))
    span_end = tl.max(ends)
    length = tl.cdiv(tl.maximum(tl.cdiv(span_end - span_start, splits), shortest_split), KEYS) * KEYS
    first = span_start + split * length
    end = tl.minimum(first + length, span_end)

    results = tl.program_id(2) * rows * heads + query_indices
    if first >= end:  # most splits of a short row are empty
        tl.store(log_sums + results, NO_SCORE, mask=is_query)
    else:
        queries = load_heads(q, query_indices, is_query, head_size, HEAD)
        largest, total, weighted = empty_softmax(QUERIES, HEAD)
        for block_start in range(first, end, KEYS):
            positions = block_start + tl.arange(0, KEYS)
            is_key = positions < end
            indices = slots_of(positions, is_key, pages, page_size) * kv_heads + kv_head
            keys = load_heads(k, indices, is_key, head_size, HEAD)
            values = load_heads(v, indices, is_key, head_size, HEAD)
            products = capped(tl.dot(queries, tl.trans(keys)), scale, cap)
            products = tl.where(within(positions[None, :], starts[:, None], ends[:, None]), products, -float("inf"))
            largest, total, weighted = add_to_softmax(largest, total, weighted, products, scale, values)

        attended, log_sum = finish_softmax(largest, total, weighted)
        tl.store(log_sums + results, log_sum, mask=is_query)
        store_heads(partials, results, is_query & (log_sum != NO_SCORE), attended, head_size, HEAD)


@triton.jit
def paged_attention(
    q: BF16,
    k: BF16,
    v: BF16,
    pages: I32,
    ranges: I32,
    partials: F32,  # [splits, rows, heads, head_size]: not written for a split without keys
    log_sums: F32,  # [splits, rows, heads]
    rows: tl.int32,
    heads: tl.int32,
    kv_heads: tl.int32,
    head_size: tl.int32,
    page_size: tl.int32,
    shared_splits: tl.int32,
    own_splits: tl.int32,
    shortest_split: tl.int32,
    scale: tl.float32,
    cap: tl.float32,
    ROWS: tl.constexpr,
    SHARED_QUERIES: tl.constexpr,
    OWN_QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
    HEAD: tl.constexpr,
) -> None:
    """The grid is (rows, kv_heads, splits). The splits of the shared span come first."""
    buffers = (q, k, v, pages, ranges, partials, log_sums)
    sizes = (rows, heads, kv_heads, head_size, page_size, shortest_split, scale, cap)
    split = tl.program_id(2)
    if split < shared_splits:
        led = rows_led(ranges, rows, SHARED_QUERIES // (heads // kv_heads), ROWS)
        if led > 0:
            attend_to_split(buffers, sizes, SHARED_SPAN, split, shared_splits, led, SHARED_QUERIES, KEYS, HEAD)
    else:
        attend_to_split(buffers, sizes, OWN_SPAN, split - shared_splits, own_splits, 1, OWN_QUERIES, KEYS, HEAD)


@triton.jit
def merge_splits(
    partials: F32,
    log_sums: F32,
    sinks: F32,  # [heads]
    output: BF16,
    splits: tl.int32,
    heads: tl.int32,
    head_size: tl.int32,
    has_sinks: tl.int32,
    SPLITS: tl.constexpr,
    HEAD: tl.constexpr,
) -> None:
    """The grid is (rows × heads). Each split is weighed by its share of the softmax's denominator."""
    query = tl.program_id(0)
    lanes = tl.arange(0, SPLITS)
    results = lanes * tl.num_programs(0) + query
    log_sum = tl.load(log_sums + results, mask=lanes < splits, other=NO_SCORE)
    attended = load_heads(partials, results, log_sum != NO_SCORE, head_size, HEAD)

    weights = tl.exp2(log_sum - tl.max(log_sum))
    total = tl.sum(weights)
    if has_sinks != 0:  # a sink far above every score makes the total infinite, and the result rightly 0
        total += tl.exp2(tl.load(sinks + query % heads) * LOG2_E - tl.max(log_sum))
    merged = tl.sum(attended * weights[:, None], 0) / total
    dims = tl.arange(0, HEAD)
    tl.store(output + query * head_size + dims, merged.to(output.dtype.element_ty), mask=dims < head_size)
