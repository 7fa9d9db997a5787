// The backward pass of delta_chunks.h, in that file's letters.
// It computes a head's states again, and then goes through the chunks in reverse.
#pragma once

#include "delta_chunks.h"

// chunk_grads has the gradients for one head and one chunk.
typedef struct {
	matrix y, q, k;
	matrix written, errors; // that of E is also that of V
	float beta[DELTA_CHUNK];
	float log_gamma[DELTA_CHUNK]; // every decay is a ratio of two γ
} chunk_grads;

// back_through_decayed takes the gradient of products = x·Kᵀ ∘ D back to x, K and the decays. It overwrites grad.
static void back_through_decayed(const solved *s, matrix x, matrix products, matrix grad, matrix grad_x, chunk_grads *g) {
	for (ptrdiff_t i = 0; i < DELTA_CHUNK; i++) {
		for (ptrdiff_t earlier = 0; earlier < i; earlier++) {
			const float term = row_of(&grad, i)[earlier] * row_of(&products, i)[earlier];
			g->log_gamma[i] += term;
			g->log_gamma[earlier] -= term;
		}
	}
	multiply_elements(grad, s->decays);
	add_small_product(grad_x, grad, s->k);
	add_transposed_product(g->k, grad, x);
}

// back_through_next_state takes the gradient of S' back to U, K and e.
static void back_through_next_state(workspace w, chunk c, const solved *s, matrix grad_after, chunk_grads *g) {
	add_small_product(g->written, scaled_rows(&w, s->to_end, s->k), grad_after);
	const matrix grad_k = small_product(&w, scaled_rows(&w, s->to_end, s->written), small_transpose(&w, grad_after));
	add_multiple(g->k.data, 1, grad_k.data, grad_k.rows * grad_k.cols);
	for (ptrdiff_t i = 0; i < c.tokens - 1; i++) {
		const float term = dot_floats(row_of(&grad_k, i), row_of(&s->k, i), grad_k.cols);
		g->log_gamma[c.tokens - 1] += term;
		g->log_gamma[i] -= term;
	}
}

// back_through_writes takes the gradient of U back to β and E, from the last token to the first.
static void back_through_writes(chunk c, const solved *s, chunk_grads *g) {
	const ptrdiff_t n = s->written.cols;
	for (ptrdiff_t i = c.tokens - 1; i >= 0; i--) {
		float *grad_written = row_of(&g->written, i);
		for (ptrdiff_t later = i + 1; later < c.tokens; later++) {
			add_multiple(grad_written, -row_of(&s->among_keys, later)[i], row_of(&g->errors, later), n);
		}
		g->beta[i] = dot_floats(grad_written, row_of(&s->errors, i), n);
		add_multiple(row_of(&g->errors, i), s->beta[i], grad_written, n);
	}
}

// back_through_reading takes the gradient of sign·(γ∘x)·S back to x, γ and S.
static void back_through_reading(workspace w, const solved *s, matrix x, float sign, matrix grad, matrix state_transposed,
                                 matrix grad_x, matrix grad_state, chunk_grads *g) {
	float factors[DELTA_CHUNK];
	for (ptrdiff_t i = 0; i < DELTA_CHUNK; i++) factors[i] = sign * s->gamma[i];
	const matrix scaled = scaled_rows(&w, factors, grad);
	const matrix through_state = small_product(&w, scaled, state_transposed);
	add_multiple(grad_x.data, 1, through_state.data, x.rows * x.cols);
	for (ptrdiff_t i = 0; i < DELTA_CHUNK; i++) g->log_gamma[i] += dot_floats(row_of(&through_state, i), row_of(&x, i), x.cols);
	add_transposed_product(grad_state, x, scaled);
}

// add_unscaled_grad adds to a row of QKV's gradient, given the gradient of what load_scaled made of that row.
INLINE void add_unscaled_grad(float *sum, const float *grad, const float *scaled, float factor, float length, ptrdiff_t n) {
	const float along = dot_floats(grad, scaled, n) / (length * length);
	for (ptrdiff_t i = 0; i < n; i++) sum[i] += factor * (grad[i] - along * scaled[i]);
}

// store_chunk_grads takes the chunk's gradients back to the kernel's inputs.
static void store_chunk_grads(const delta_rule *d, chunk c, int head, const solved *s, const chunk_grads *g) {
	const matrix *out = d->c->out;
	float grad_log_alpha = 0;
	for (ptrdiff_t i = c.tokens - 1; i >= 0; i--) {
		const ptrdiff_t token = c.first + i;
		float *qkv = row_of(&out[0], token);
		add_unscaled_grad(qkv + query_column(d, head), row_of(&g->q, i), row_of(&s->q, i), s->q_factors[i], query_length(d),
		                  d->key_size);
		add_unscaled_grad(qkv + key_column(d, head), row_of(&g->k, i), row_of(&s->k, i), s->k_factors[i], 1, d->key_size);
		memcpy(qkv + value_column(d, head), row_of(&g->errors, i), F32_BYTES * d->value_size);

		grad_log_alpha += g->log_gamma[i];
		const float grad_decay = -grad_log_alpha * expf(d->log_rate[head]) * sigmoid_of(decay_input(d, token, head));
		row_of(&out[1], token)[head] = grad_decay;
		row_of(&out[2], token)[head] = g->beta[i] * s->beta[i] * (1 - s->beta[i]);
		row_of(&out[3], 0)[head] += grad_log_alpha * log_alpha_of(d, token, head);
		row_of(&out[4], 0)[head] += grad_decay;
	}
}

static void chunk_back(const chunks_job *j, workspace w, chunk c, int head, const matrix *states,
                       const matrix *grad_states) {
	const delta_rule *d = &j->rule;
	solved s;
	solve_chunk(j, &w, c, head, states, &s);
	chunk_grads g = {0};
	g.q = small_zeros(&w, DELTA_CHUNK, j->key_size);
	g.k = small_zeros(&w, DELTA_CHUNK, j->key_size);
	g.y = small_zeros(&w, DELTA_CHUNK, j->value_size);
	g.written = small_zeros(&w, DELTA_CHUNK, j->value_size);
	g.errors = small_zeros(&w, DELTA_CHUNK, j->value_size);
	for (ptrdiff_t i = 0; i < c.tokens; i++) {
		memcpy(row_of(&g.y, i), row_of(&d->c->in[6], (c.first + i) * d->value_heads + head), F32_BYTES * d->value_size);
	}

	const matrix attention = with_keys(&w, &s, s.q);
	add_transposed_product(g.written, attention, g.y);
	if (c.after != NONE) back_through_next_state(w, c, &s, state_number(j, grad_states, c.after), &g);
	back_through_writes(c, &s, &g);

	const matrix written_transposed = small_transpose(&w, s.written);
	back_through_decayed(&s, s.q, attention, small_product(&w, g.y, written_transposed), g.q, &g);
	const matrix grad_among_keys = small_product(&w, g.errors, written_transposed);
	for (ptrdiff_t i = 0; i < DELTA_CHUNK; i++) {
		float *row = row_of(&grad_among_keys, i);
		for (ptrdiff_t col = 0; col < DELTA_CHUNK; col++) row[col] = col < i ? -row[col] : 0;
	}
	back_through_decayed(&s, s.k, s.among_keys, grad_among_keys, g.k, &g);

	if (c.before != NONE) {
		const matrix before = state_number(j, states, c.before);
		const matrix grad_before = state_number(j, grad_states, c.before);
		const matrix transposed = small_transpose(&w, before);
		back_through_reading(w, &s, s.q, 1, g.y, transposed, g.q, grad_before, &g);
		back_through_reading(w, &s, s.k, -1, g.errors, transposed, g.k, grad_before, &g);
		if (c.after != NONE) {
			const float *grad_after = state_number(j, grad_states, c.after).data;
			add_multiple(grad_before.data, s.whole_decay, grad_after, before.rows * before.cols);
			g.log_gamma[c.tokens - 1] += s.whole_decay * dot_floats(grad_after, before.data, before.rows * before.cols);
		}
	}
	store_chunk_grads(d, c, head, &s, &g);
}

// A task takes the value heads of one key head, since they all add to the gradients of its queries and keys.
static void delta_chunks_back_task(const void *job, int key_head, int thread) {
	const chunks_job *j = job;
	const int group = j->rule.value_heads / j->rule.key_heads;
	for (int head = key_head * group; head < (key_head + 1) * group; head++) {
		workspace of_head = {j->memory + thread * j->floats_per_thread};
		const matrix states = new_states(j, &of_head);
		const matrix grad_states = new_states(j, &of_head);
		for (int number = 0; number < j->chunk_count; number++) {
			const chunk c = j->chunks[number];
			if (c.after == NONE) continue;
			workspace w = of_head;
			solved s;
			solve_chunk(j, &w, c, head, &states, &s);
			keep_state(j, &w, c, &s, &states);
		}
		for (int number = j->chunk_count - 1; number >= 0; number--) {
			chunk_back(j, of_head, j->chunks[number], head, &states, &grad_states);
		}
	}
}

// In: the common inputs, and the gradient of y. Out: the gradients of QKV, Decay, Strength, LogRate and DecayBias.
static void delta_chunks_back(const call *c) {
	enum { OUTPUTS = 5 };
	const chunks_job j = plan_chunks(c);
	for (const matrix *out = c->out; out < c->out + OUTPUTS; out++) zero_floats(out->data, out->rows * out->cols);
	parallel_for(delta_chunks_back_task, &j, j.rule.key_heads);
}
