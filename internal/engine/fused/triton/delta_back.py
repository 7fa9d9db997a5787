"""The backward pass of the gated delta rule, in the letters of delta.py. R is beta * (V - from_start * K S).

delta_backward goes through the chunks in reverse, with a tile of the state's gradient in its registers.
Given each chunk's state and the gradient of the state after it, delta_grads then takes all chunks at once.
"""

import triton
import triton.language as tl
from delta import (
    FIRST_CHUNK,
    LAST_CHILD,
    LENGTH,
    PARENT,
    START,
    decays_between,
    load_gates,
    load_heads,
    store_heads,
    tile_at,
)
from pointers import BF16, F32, I32


@triton.jit
def delta_backward(
    q: BF16,  # [T, key_heads, key_size], scaled
    k: BF16,
    y_grads: BF16,  # [T, heads, value_size]
    solvers: BF16,
    attentions: BF16,
    gates: F32,
    runs: I32,
    used_runs: I32,
    v_grads: BF16,  # [T, heads, value_size]; not written for padding
    r_grads: BF16,  # [chunks, heads, CHUNK, value_size]
    state_grads: BF16,  # [chunks, heads, key_size, value_size]: of the state after each chunk
    last_state_grads: F32,  # [chunks, heads, key_size, value_size]: where a run's children add up its gradient
    heads: tl.int32,
    key_heads: tl.int32,
    key_size: tl.int32,
    value_size: tl.int32,
    chunk_size: tl.int32,
    run_size: tl.int32,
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

    run_count = tl.load(used_runs)
    for runs_done in range(run_count):
        run = run_count - 1 - runs_done
        about = runs + run * run_size
        start = tl.load(about + START)
        length = tl.load(about + LENGTH)
        first_chunk = tl.load(about + FIRST_CHUNK)
        from_children = tile_at(last_state_grads, (run * heads + head) * key_size, dims, value_size, cols)
        grad = tl.load(from_children, mask=inside & (tl.load(about + LAST_CHILD) >= 0), other=0.0)

        chunks = tl.cdiv(length, chunk_size)
        for chunks_done in range(chunks):
            chunk = chunks - 1 - chunks_done
            number = (first_chunk + chunk) * heads + head
            first = start + chunk * chunk_size
            is_real = chunk * chunk_size + tokens < length
            queries = load_heads(q, first, tokens, is_real, key_head, key_heads, dims, key_size)
            keys = load_heads(k, first, tokens, is_real, key_head, key_heads, dims, key_size)
            y_grad = load_heads(y_grads, first, tokens, is_real, head, heads, cols, value_size)
            solver = tl.load(tile_at(solvers, number * chunk_size, tokens, chunk_size, tokens))
            attention = tl.load(tile_at(attentions, number * chunk_size, tokens, chunk_size, tokens))
            beta, from_start, to_end, whole_decay = load_gates(gates, number, tokens, chunk_size)

            rounded = grad.to(tl.bfloat16)
            tl.store(tile_at(state_grads, number * key_size, dims, value_size, cols), rounded, mask=inside)
            u_grad = tl.dot(tl.trans(attention), y_grad, to_end[:, None] * tl.dot(keys, rounded))
            r_grad = tl.dot(tl.trans(solver), u_grad.to(tl.bfloat16))
            own_r_grads = tile_at(r_grads, number * chunk_size, tokens, value_size, cols)
            tl.store(own_r_grads, r_grad.to(tl.bfloat16), mask=cols[None, :] < value_size)
            v_grad = beta[:, None] * r_grad
            store_heads(v_grads, first, tokens, is_real, head, heads, cols, value_size, v_grad)

            decayed_y_grad = (from_start[:, None] * y_grad.to(tl.float32)).to(tl.bfloat16)
            grad = tl.dot(tl.trans(queries), decayed_y_grad, whole_decay * grad)
            grad = tl.dot(tl.trans(keys), (-from_start[:, None] * v_grad).to(tl.bfloat16), grad)

        parent = tl.load(about + PARENT)
        if parent >= 0:
            to_parent = tile_at(last_state_grads, (parent * heads + head) * key_size, dims, value_size, cols)
            has_later_sibling = tl.load(runs + parent * run_size + LAST_CHILD) != run
            grad += tl.load(to_parent, mask=inside & has_later_sibling, other=0.0)
            tl.store(to_parent, grad, mask=inside)
        tl.debug_barrier()  # other threads of this program may read that sum


@triton.jit
def delta_grads(
    q: BF16,  # [T, key_heads, key_size], scaled
    k: BF16,
    v: BF16,  # [T, heads, value_size]
    log_decays: F32,  # [T, heads]
    y_grads: BF16,
    chunk_tokens: I32,
    gates: F32,
    states: BF16,
    writes: BF16,
    r_grads: BF16,
    state_grads: BF16,
    q_grads: BF16,  # [T, heads, key_size]: the caller sums over a key head's heads. No output is written for padding.
    k_grads: BF16,
    log_decay_grads: F32,  # [T, heads]
    beta_grads: F32,
    heads: tl.int32,
    key_heads: tl.int32,
    key_size: tl.int32,
    value_size: tl.int32,
    chunk_size: tl.int32,
    CHUNK: tl.constexpr,
    KEY: tl.constexpr,
    VALUES: tl.constexpr,
) -> None:
    """The grid is (heads * chunks)."""
    number = tl.program_id(0)
    head = number % heads
    chunk = number // heads
    tokens = tl.arange(0, CHUNK)
    dims = tl.arange(0, KEY)
    first = tl.load(chunk_tokens + chunk * chunk_size)
    if first >= 0:
        is_real = tl.load(chunk_tokens + chunk * chunk_size + tokens) >= 0

        # These are the sums over the values' axis: dY Sᵀ, dR Sᵀ, U dSᵀ, dY Uᵀ, dR Uᵀ, dR * V and dS * S.
        y_through_state = tl.zeros([CHUNK, KEY], tl.float32)
        r_through_state = tl.zeros([CHUNK, KEY], tl.float32)
        u_through_state = tl.zeros([CHUNK, KEY], tl.float32)
        attention_grad = tl.zeros([CHUNK, CHUNK], tl.float32)
        r_through_writes = tl.zeros([CHUNK, CHUNK], tl.float32)
        beta_grad = tl.zeros([CHUNK], tl.float32)
        whole_decay_grads = tl.zeros([KEY], tl.float32)
        for start in range(0, value_size, VALUES):
            cols = start + tl.arange(0, VALUES)
            in_value = cols[None, :] < value_size
            inside = (dims[:, None] < key_size) & in_value
            state = tl.load(tile_at(states, number * key_size, dims, value_size, cols), mask=inside, other=0.0)
            grad = tl.load(tile_at(state_grads, number * key_size, dims, value_size, cols), mask=inside, other=0.0)
            written = tl.load(tile_at(writes, number * chunk_size, tokens, value_size, cols), mask=in_value, other=0.0)
            r_grad = tl.load(tile_at(r_grads, number * chunk_size, tokens, value_size, cols), mask=in_value, other=0.0)
            y_grad = load_heads(y_grads, first, tokens, is_real, head, heads, cols, value_size)
            values = load_heads(v, first, tokens, is_real, head, heads, cols, value_size)
            y_through_state = tl.dot(y_grad, tl.trans(state), y_through_state)
            r_through_state = tl.dot(r_grad, tl.trans(state), r_through_state)
            u_through_state = tl.dot(written, tl.trans(grad), u_through_state)
            attention_grad = tl.dot(y_grad, tl.trans(written), attention_grad)
            r_through_writes = tl.dot(r_grad, tl.trans(written), r_through_writes)
            beta_grad += tl.sum(r_grad.to(tl.float32) * values.to(tl.float32), axis=1)
            whole_decay_grads += tl.sum(grad.to(tl.float32) * state.to(tl.float32), axis=1)

        # First come the paths through the states.
        key_head = head // (heads // key_heads)
        queries = load_heads(q, first, tokens, is_real, key_head, key_heads, dims, key_size)
        keys = load_heads(k, first, tokens, is_real, key_head, key_heads, dims, key_size)
        beta, from_start, to_end, whole_decay = load_gates(gates, number, tokens, chunk_size)
        q_grad = from_start[:, None] * y_through_state
        reading = from_start * tl.sum(r_through_state * keys.to(tl.float32), axis=1)
        beta_grad -= reading
        log_from_start_grad = tl.sum(q_grad * queries.to(tl.float32), axis=1) - beta * reading
        log_to_end_grad = to_end * tl.sum(u_through_state * keys.to(tl.float32), axis=1)
        k_grad = to_end[:, None] * u_through_state - (beta * from_start)[:, None] * r_through_state

        # Then come those through Q Kᵀ and K Kᵀ.
        is_earlier = tokens[None, :] < tokens[:, None]
        log_decay = tl.load(log_decays + (first + tokens) * heads + head, mask=is_real, other=0.0)
        _, decays = decays_between(log_decay, tokens)
        among_keys = tl.dot(keys, tl.trans(keys))
        system_grad = tl.where(is_earlier, -r_through_writes * decays, 0.0)
        beta_grad += tl.sum(system_grad * among_keys, axis=1)
        kk_grad = beta[:, None] * system_grad
        qk_grad = attention_grad * decays
        between_grad = tl.where(is_earlier, qk_grad * tl.dot(queries, tl.trans(keys)) + kk_grad * among_keys, 0.0)
        log_from_start_grad += tl.sum(between_grad, axis=1) - tl.sum(between_grad, axis=0)
        q_grad = tl.dot(qk_grad.to(tl.bfloat16), keys, q_grad)
        k_grad = tl.dot(tl.trans(qk_grad.to(tl.bfloat16)), queries, k_grad)
        k_grad = tl.dot(kk_grad.to(tl.bfloat16), keys, k_grad)
        k_grad = tl.dot(tl.trans(kk_grad.to(tl.bfloat16)), keys, k_grad)
        store_heads(q_grads, first, tokens, is_real, head, heads, dims, key_size, q_grad)
        store_heads(k_grads, first, tokens, is_real, head, heads, dims, key_size, k_grad)

        # A token's decay is part of to_end for the earlier tokens, and of from_start for itself and the later ones.
        log_decay_grad = tl.sum(tl.where(is_earlier, log_to_end_grad[None, :], log_from_start_grad[None, :]), axis=1)
        log_decay_grad += whole_decay * tl.sum(whole_decay_grads)
        tl.store(log_decay_grads + (first + tokens) * heads + head, log_decay_grad, mask=is_real)
        tl.store(beta_grads + (first + tokens) * heads + head, beta_grad, mask=is_real)
