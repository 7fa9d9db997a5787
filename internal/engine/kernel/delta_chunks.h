// The gated delta rule in chunks, for training and scoring. It is float32 throughout.
//
// A chunk has the matrices Q, K and V, with a row for each token, and starts from the state S. Let D[i][j] be the
// product of α over the tokens after j up to and including i, and 0 if j comes after i. Let γ[i] be that product from
// the start of the chunk, and e the last row of D. With ∘ for the product of elements, or the scaling of rows:
//
//	E[i] = V[i] - γ[i]·(K·S)[i] - Σ (K·Kᵀ ∘ D)[i][j]·U[j], over j < i     what the state gets wrong about a value
//	U[i] = β[i]·E[i]                                                      what the token writes
//	Y    = (γ∘Q)·S + (Q·Kᵀ ∘ D)·U
//	S'   = γ[last]·S + (e∘K)ᵀ·U
#pragma once

#include "delta.h"
#include "small.h"

enum { DELTA_CHUNK = SMALL_STEP };

// A chunk is up to DELTA_CHUNK tokens of one run. A state is kept after it only if another chunk follows it.
typedef struct {
	ptrdiff_t first, tokens;
	int before, after; // the numbers of its states, or NONE
} chunk;

typedef struct {
	delta_rule rule;
	const chunk *chunks;
	int chunk_count, state_count;
	ptrdiff_t key_size, value_size; // padded to SMALL_STEP
	float *memory;
	ptrdiff_t floats_per_thread;
} chunks_job;

// plan_chunks cuts the runs into chunks, and takes memory for each thread's states and as many gradients of them.
static chunks_job plan_chunks(const call *c) {
	const delta_rule d = delta_rule_of(c);
	chunk *chunks = scratch(d.tokens * sizeof(chunk));
	int *chunk_ending_at = scratch(d.tokens * sizeof(int));
	chunks_job j = {.rule = d, .chunks = chunks};
	for (ptrdiff_t start = 0; start < d.tokens; start++) {
		const ptrdiff_t end = start + d.links[start].length;
		for (ptrdiff_t first = start; first < end; first += DELTA_CHUNK) {
			chunk next = {.first = first, .tokens = min(DELTA_CHUNK, end - first), .before = NONE, .after = NONE};
			if (d.links[first].previous != NONE) {
				chunk *parent = &chunks[chunk_ending_at[d.links[first].previous]];
				if (parent->after == NONE) parent->after = j.state_count++;
				next.before = parent->after;
			}
			chunk_ending_at[first + next.tokens - 1] = j.chunk_count;
			chunks[j.chunk_count++] = next;
		}
	}

	// These bound how many matrices of each kind the backward pass of one chunk makes.
	enum { CHUNK_MATRICES = 32, STATE_MATRICES = 2 };
	j.key_size = round_up(d.key_size, SMALL_STEP);
	j.value_size = round_up(d.value_size, SMALL_STEP);
	j.floats_per_thread = (2 * j.state_count + STATE_MATRICES) * j.key_size * j.value_size +
	                      CHUNK_MATRICES * DELTA_CHUNK * max(j.key_size, j.value_size);
	j.memory = scratch_floats(thread_count * j.floats_per_thread);
	return j;
}

// new_states returns zeros for all of one head's states, or for their gradients. state_number picks one of them.
INLINE matrix new_states(const chunks_job *j, workspace *w) {
	return small_zeros(w, j->state_count * j->key_size, j->value_size);
}

INLINE matrix state_number(const chunks_job *j, const matrix *states, int number) {
	return row_slice(states, number * j->key_size, j->key_size);
}

// A solved chunk has all that one head's outputs, next state and gradients are made from. Padding is zeros.
typedef struct {
	matrix q, k, k_transposed;
	float q_factors[DELTA_CHUNK], k_factors[DELTA_CHUNK]; // by which they were scaled
	float beta[DELTA_CHUNK], gamma[DELTA_CHUNK];
	matrix decays;          // D
	const float *to_end;    // e
	float whole_decay;      // γ[last]
	matrix among_keys;      // K·Kᵀ ∘ D
	matrix read_by_keys;    // K·S
	matrix errors, written; // E and U
} solved;

static void load_chunk(const chunks_job *j, workspace *w, chunk c, int head, solved *s) {
	// A decay below this is taken to be 0, because arithmetic on subnormal numbers is slow.
	const float negligible = 1e-20f;
	const delta_rule *d = &j->rule;
	*s = (solved){.whole_decay = 1};
	s->q = small_zeros(w, DELTA_CHUNK, j->key_size);
	s->k = small_zeros(w, DELTA_CHUNK, j->key_size);
	s->errors = small_zeros(w, DELTA_CHUNK, j->value_size);
	s->decays = small_zeros(w, DELTA_CHUNK, DELTA_CHUNK);
	for (ptrdiff_t i = 0; i < c.tokens; i++) {
		const ptrdiff_t token = c.first + i;
		s->q_factors[i] = load_scaled(d, row_of(&s->q, i), token, query_column(d, head), query_length(d));
		s->k_factors[i] = load_scaled(d, row_of(&s->k, i), token, key_column(d, head), 1);
		memcpy(row_of(&s->errors, i), row_of(d->qkv, token) + value_column(d, head), F32_BYTES * d->value_size);
		s->beta[i] = beta_of(d, token, head);

		const float alpha = expf(log_alpha_of(d, token, head));
		s->whole_decay = s->whole_decay * alpha < negligible ? 0 : s->whole_decay * alpha;
		s->gamma[i] = s->whole_decay;
		EACH_VECTOR(col, i) {
			const vec decays = load(row_of(&s->decays, i - 1) + col) * alpha;
			store(row_of(&s->decays, i) + col, zero_if_below(decays, splat(negligible), decays));
		}
		row_of(&s->decays, i)[i] = 1;
	}
	s->to_end = row_of(&s->decays, c.tokens - 1);
	s->k_transposed = small_transpose(w, s->k);
}

// with_keys returns x·Kᵀ ∘ D.
INLINE matrix with_keys(workspace *w, const solved *s, matrix x) {
	const matrix products = small_product(w, x, s->k_transposed);
	multiply_elements(products, s->decays);
	return products;
}

// read_state returns x·S, for the state that a chunk starts from.
INLINE matrix read_state(const chunks_job *j, workspace *w, chunk c, const matrix *states, matrix x) {
	if (c.before == NONE) return small_zeros(w, DELTA_CHUNK, j->value_size);
	return small_product(w, x, state_number(j, states, c.before));
}

static void solve_chunk(const chunks_job *j, workspace *w, chunk c, int head, const matrix *states, solved *s) {
	load_chunk(j, w, c, head, s);
	s->among_keys = with_keys(w, s, s->k);
	s->read_by_keys = read_state(j, w, c, states, s->k);
	s->written = small_zeros(w, DELTA_CHUNK, j->value_size);
	for (ptrdiff_t i = 0; i < c.tokens; i++) {
		float *error = row_of(&s->errors, i);
		add_multiple(error, -s->gamma[i], row_of(&s->read_by_keys, i), j->value_size);
		for (ptrdiff_t earlier = 0; earlier < i; earlier++) {
			add_multiple(error, -row_of(&s->among_keys, i)[earlier], row_of(&s->written, earlier), j->value_size);
		}
		add_multiple(row_of(&s->written, i), s->beta[i], error, j->value_size);
	}
}

// keep_state computes S', which must be zeros so far.
static void keep_state(const chunks_job *j, workspace *w, chunk c, const solved *s, const matrix *states) {
	const matrix after = state_number(j, states, c.after);
	if (c.before != NONE) {
		add_multiple(after.data, s->whole_decay, state_number(j, states, c.before).data, after.rows * after.cols);
	}
	add_transposed_product(after, scaled_rows(w, s->to_end, s->k), s->written);
}

static void delta_chunks_task(const void *job, int head, int thread) {
	const chunks_job *j = job;
	const delta_rule *d = &j->rule;
	workspace of_head = {j->memory + thread * j->floats_per_thread};
	const matrix states = new_states(j, &of_head);
	for (int number = 0; number < j->chunk_count; number++) {
		const chunk c = j->chunks[number];
		workspace w = of_head;
		solved s;
		solve_chunk(j, &w, c, head, &states, &s);
		const matrix y = read_state(j, &w, c, &states, scaled_rows(&w, s.gamma, s.q));
		add_small_product(y, with_keys(&w, &s, s.q), s.written);
		for (ptrdiff_t i = 0; i < c.tokens; i++) {
			memcpy(row_of(d->c->out, (c.first + i) * d->value_heads + head), row_of(&y, i), F32_BYTES * d->value_size);
		}
		if (c.after != NONE) keep_state(j, &w, c, &s, &states);
	}
}

// In: the common inputs. Out: y.
static void delta_chunks(const call *c) {
	const chunks_job j = plan_chunks(c);
	zero_floats(c->out->data, c->out->rows * c->out->cols); // for the padding
	parallel_for(delta_chunks_task, &j, j.rule.value_heads);
}
