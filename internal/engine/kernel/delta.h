// The gated delta rule, whose formulas are at nn.DeltaRule: what its kernels share, and the one that samples.
//
// Each kernel's inputs start with QKV, Decay, Strength, LogRate, DecayBias and the links.
// Its numbers are the count of key heads, the size of a key, the size of a value, and nn.UnitEps.
#pragma once

#include "links.h"

typedef struct {
	const matrix *qkv, *decay, *strength;
	const float *log_rate, *decay_bias;
	const token_link *links;
	ptrdiff_t tokens, key_heads, value_heads, key_size, value_size;
	float eps;
	const call *c;
} delta_rule;

INLINE delta_rule delta_rule_of(const call *c) {
	return (delta_rule){
		.qkv = &c->in[0],
		.decay = &c->in[1],
		.strength = &c->in[2],
		.log_rate = c->in[3].data,
		.decay_bias = c->in[4].data,
		.links = c->in[5].data,
		.tokens = c->in[0].rows,
		.key_heads = c->numbers[0],
		.value_heads = c->in[1].cols,
		.key_size = c->numbers[1],
		.value_size = c->numbers[2],
		.eps = c->numbers[3],
		.c = c,
	};
}

// These return the column of QKV at which a value head finds its query, its key and its value.
INLINE ptrdiff_t query_column(const delta_rule *d, int head) {
	return head / (d->value_heads / d->key_heads) * d->key_size;
}
INLINE ptrdiff_t key_column(const delta_rule *d, int head) {
	return d->key_heads * d->key_size + query_column(d, head);
}
INLINE ptrdiff_t value_column(const delta_rule *d, int head) {
	return 2 * d->key_heads * d->key_size + head * d->value_size;
}

INLINE float dot_floats(const float *a, const float *b, ptrdiff_t n) {
	vec sum = splat(0);
	EACH_VECTOR(i, n) sum = fmadd(load_partial(a + i, n - i), load_partial(b + i, n - i), sum);
	return reduce_sum(sum);
}

INLINE float query_length(const delta_rule *d) { return 1 / sqrtf(d->key_size); }

// load_scaled copies a query or a key, scaled to a length. It returns the factor by which it has scaled.
INLINE float load_scaled(const delta_rule *d, float *to, ptrdiff_t token, ptrdiff_t col, float length) {
	const float *from = row_of(d->qkv, token) + col;
	const ptrdiff_t n = d->key_size;
	const float factor = length / sqrtf(dot_floats(from, from, n) + d->eps);
	EACH_VECTOR(i, n) store_partial(to + i, load_partial(from + i, n - i) * factor, n - i);
	return factor;
}

INLINE float sigmoid_of(float x) { return 1 / (1 + expf(-x)); }

INLINE float decay_input(const delta_rule *d, ptrdiff_t token, int head) {
	return row_of(d->decay, token)[head] + d->decay_bias[head];
}

INLINE float log_alpha_of(const delta_rule *d, ptrdiff_t token, int head) {
	const float x = decay_input(d, token, head);
	const float softplus = fmaxf(x, 0) + log1pf(expf(-fabsf(x)));
	return -expf(d->log_rate[head]) * softplus;
}

INLINE float beta_of(const delta_rule *d, ptrdiff_t token, int head) {
	return sigmoid_of(row_of(d->strength, token)[head]);
}

// The columns of a state do not affect each other. A step takes so many vectors of them at once.
enum { STEP_VECTORS = 4, STEP_COLUMNS = STEP_VECTORS * LANES };

// A delta_token is what one token gives to one head.
typedef struct {
	const float *q, *k;
	matrix v, y; // each has one row
	float alpha, beta;
} delta_token;

// step_columns takes some columns of a state through a token. The two states may be the same.
INLINE void step_columns(const delta_token *t, const matrix *before, const matrix *after, ptrdiff_t col) {
	vec written[STEP_VECTORS] = {0};
	vec y[STEP_VECTORS] = {0};
	for (ptrdiff_t row = 0; row < before->rows; row++) {
		UNROLLED for (int i = 0; i < STEP_VECTORS; i++) {
			written[i] = fmadd(splat(t->k[row]), load_next(before, row, col + i * LANES), written[i]);
		}
	}
	UNROLLED for (int i = 0; i < STEP_VECTORS; i++) {
		written[i] = fmadd(splat(-t->alpha), written[i], load_at(&t->v, 0, col + i * LANES)) * t->beta;
	}
	for (ptrdiff_t row = 0; row < before->rows; row++) {
		const vec k = splat(t->k[row]);
		const vec q = splat(t->q[row]);
		UNROLLED for (int i = 0; i < STEP_VECTORS; i++) {
			const vec state = fmadd(k, written[i], load_at(before, row, col + i * LANES) * t->alpha);
			store_at(after, row, col + i * LANES, state);
			y[i] = fmadd(q, state, y[i]);
		}
	}
	UNROLLED for (int i = 0; i < STEP_VECTORS; i++) store_at(&t->y, 0, col + i * LANES, y[i]);
}

static void step_state(const delta_rule *d, ptrdiff_t token, int head, const matrix *before, const matrix *after) {
	float q[d->key_size], k[d->key_size];
	load_scaled(d, q, token, query_column(d, head), query_length(d));
	load_scaled(d, k, token, key_column(d, head), 1);
	const delta_token t = {
		.q = q,
		.k = k,
		.v = dense(row_of(d->qkv, token) + value_column(d, head), 1, d->value_size),
		.y = dense(row_of(d->c->out, token * d->value_heads + head), 1, d->value_size),
		.alpha = expf(log_alpha_of(d, token, head)),
		.beta = beta_of(d, token, head),
	};
	for (ptrdiff_t col = 0; col < d->value_size; col += STEP_COLUMNS) {
		const bool no_edges = col + STEP_COLUMNS <= d->value_size;
		if (no_edges) {
			step_columns(&t, (matrix[]){specialized(before, false, true)}, (matrix[]){specialized(after, false, true)}, col);
		} else {
			step_columns(&t, before, after, col);
		}
	}
}

INLINE matrix state_in(const delta_rule *d, ptrdiff_t slot, int head) {
	return row_slice(&d->c->out[1], (slot * d->value_heads + head) * d->key_size, d->key_size);
}

// A task takes one head through all the runs in order, so a parent's state is in its slot when a run loads it.
static void delta_steps_task(const void *job, int head, int thread) {
	const delta_rule *d = job;
	for (ptrdiff_t token = 0; token < d->tokens;) {
		const token_link first = d->links[token];
		if (first.length == 0) { // padding
			zero_floats(row_of(d->c->out, token++ * d->value_heads + head), d->value_size);
			continue;
		}
		const ptrdiff_t end = token + first.length;
		const matrix after = state_in(d, d->links[end - 1].store, head);
		matrix before = after;
		if (first.load == NONE) {
			zero_floats(before.data, d->key_size * d->value_size);
		} else {
			before = state_in(d, first.load, head);
		}
		for (; token < end; token++) {
			step_state(d, token, head, &before, &after);
			before = after;
		}
	}
}

// delta_steps goes token by token. In: the common inputs, and the states. Out: y, and the states, in place.
static void delta_steps(const call *c) {
	const delta_rule d = delta_rule_of(c);
	parallel_for(delta_steps_task, &d, d.value_heads);
}
