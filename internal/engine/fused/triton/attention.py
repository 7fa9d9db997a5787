"""What the attention kernels share.

Queries are [tokens, heads, head_size], and keys and values [slots, kv_heads, head_size]. HEAD is head_size rounded up
to a power of two. Ranges is nn.Layout's [tokens, 4]: the start and the end of each token's shared span of keys, and
then those of its own span. Scale, cap and sinks are those of nn.Softmax.

A score is a product of a query and a key, times a factor. It is in base 2, because exp2 is one instruction.
The factor is applied last, where it is part of a fused multiply-add.
"""

import triton
import triton.language as tl

SHARED_SPAN = tl.constexpr(0)
OWN_SPAN = tl.constexpr(1)

LOG2_E = tl.constexpr(1.4426950408889634)
# The largest score of a query that has seen no key. Minus infinity would give NaN when subtracted from itself.
NO_SCORE = tl.constexpr(-1e30)
# A position past every key.
FAR = tl.constexpr(1_000_000_000)


@triton.jit
def load_span(ranges: tl.tensor, tokens: tl.tensor, valid: tl.tensor, span: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Returns where one of the tokens' two spans starts and ends. It is empty for a token that is not valid."""
    entries = ranges + 4 * tokens + 2 * span
    return tl.load(entries, mask=valid, other=0), tl.load(entries + 1, mask=valid, other=0)


@triton.jit
def load_heads(
    base: tl.tensor, indices: tl.tensor, valid: tl.tensor, head_size: tl.tensor, HEAD: tl.constexpr
) -> tl.tensor:
    """Loads rows of a matrix [any, head_size], with zeros for the padding."""
    dims = tl.arange(0, HEAD)[None, :]
    pointers = base + indices[:, None].to(tl.int64) * head_size + dims
    return tl.load(pointers, mask=valid[:, None] & (dims < head_size), other=0.0)


@triton.jit
def store_heads(
    base: tl.tensor, indices: tl.tensor, valid: tl.tensor, values: tl.tensor, head_size: tl.tensor, HEAD: tl.constexpr
) -> None:
    dims = tl.arange(0, HEAD)[None, :]
    pointers = base + indices[:, None].to(tl.int64) * head_size + dims
    tl.store(pointers, values.to(base.dtype.element_ty), mask=valid[:, None] & (dims < head_size))


@triton.jit
def slots_of(positions: tl.tensor, valid: tl.tensor, pages: tl.tensor, page_size: tl.tensor) -> tl.tensor:
    """Looks positions up in the page table. A page size of 0 means that the keys lie in order, as in training."""
    slots = positions
    if page_size > 0:
        slots = tl.load(pages + positions // page_size, mask=valid, other=0) * page_size + positions % page_size
    return slots


@triton.jit
def within(positions: tl.tensor, starts: tl.tensor, ends: tl.tensor) -> tl.tensor:
    return (starts <= positions) & (positions < ends)


@triton.jit
def capped(products: tl.tensor, scale: tl.tensor, cap: tl.tensor) -> tl.tensor:
    """Returns what, once scaled, is cap·tanh(products·scale / cap). A cap of 0 changes nothing."""
    if cap > 0:
        products = (cap / scale) * (1 - 2 / (1 + tl.exp2(products * (2 * LOG2_E * scale / cap))))
    return products


@triton.jit
def before_cap(grads: tl.tensor, capped_products: tl.tensor, scale: tl.tensor, cap: tl.tensor) -> tl.tensor:
    """Takes gradients back through capped."""
    if cap > 0:
        tanh = capped_products * (scale / cap)
        grads *= 1 - tanh * tanh
    return grads


@triton.jit
def empty_softmax(QUERIES: tl.constexpr, HEAD: tl.constexpr) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Returns the state of an online softmax: each query's largest score, sum of weights, and weighted values."""
    largest = tl.full([QUERIES], NO_SCORE, tl.float32)
    return largest, tl.zeros([QUERIES], tl.float32), tl.zeros([QUERIES, HEAD], tl.float32)


@triton.jit
def add_to_softmax(
    largest: tl.tensor, total: tl.tensor, weighted: tl.tensor, products: tl.tensor, scale: tl.tensor, values: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    factor = scale * LOG2_E
    new_largest = tl.maximum(largest, tl.max(products, 1) * factor)
    rescale = tl.exp2(largest - new_largest)
    weights = tl.exp2(products * factor - new_largest[:, None])
    total = total * rescale + tl.sum(weights, 1)
    weighted = tl.dot(weights.to(values.dtype), values, weighted * rescale[:, None])
    return new_largest, total, weighted


@triton.jit
def finish_softmax(largest: tl.tensor, total: tl.tensor, weighted: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """Returns the attention's result and the log of its denominator. They are 0 and NO_SCORE without any key."""
    total = tl.where(total == 0, 1.0, total)
    return weighted / total[:, None], largest + tl.log2(total)
