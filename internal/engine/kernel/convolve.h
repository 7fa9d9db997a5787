// The causal convolution of a recurrent layer. A task takes a strip of the channels through all the tokens in order.
#pragma once

#include "links.h"
#include "pointwise.h"

enum { CONVOLVE_STRIP = 256, PREFETCH_TOKENS = 2 };

typedef struct {
	const matrix *x, *weight, *bias;
	const token_link *links;
	bool silu;
	const matrix *states; // [slots * (width - 1), channels]; absent in training
	const call *c;
} convolution;

// A tap is the row that one column of the weight multiplies. Before the start of a text, it has no matrix.
typedef struct {
	const matrix *m;
	ptrdiff_t row;
} tap;

// find_taps fills in a token's taps, of which the first is the token's own row.
INLINE void find_taps(const convolution *j, ptrdiff_t token, int width, tap *taps) {
	int lag = 0;
	int32_t slot = NONE;
	for (; lag < width && token != NONE; token = j->links[token].previous) {
		taps[lag++] = (tap){j->x, token};
		// With states, a run's parent has already left its last inputs in the slot that the run loads.
		if (j->states->data && j->links[token].length) {
			slot = j->links[token].load;
			break;
		}
	}
	for (ptrdiff_t row = slot * (width - 1); lag < width; lag++, row++) {
		taps[lag] = (tap){slot == NONE ? NULL : j->states, row};
	}
}

// A strip is some channels. It has their weights and one token's inputs in float32, with a row for each lag.
typedef struct {
	ptrdiff_t first, channels;
	int width;
	float (*weights)[CONVOLVE_STRIP], (*inputs)[CONVOLVE_STRIP];
	float bias[CONVOLVE_STRIP];
} strip;

// load_strip takes room for twice as many rows as the convolution is wide.
INLINE strip load_strip(const convolution *j, int index, float (*room)[CONVOLVE_STRIP]) {
	const int width = j->weight->cols;
	strip s = {.first = index * CONVOLVE_STRIP, .width = width, .weights = room, .inputs = room + width};
	s.channels = min(CONVOLVE_STRIP, j->x->cols - s.first);
	zero_floats(room, 2 * width * CONVOLVE_STRIP);
	for (ptrdiff_t i = 0; i < s.channels; i++) {
		for (int lag = 0; lag < width; lag++) s.weights[lag][i] = row_of(j->weight, s.first + i)[width - 1 - lag];
	}
	if (j->bias->data) memcpy(s.bias, row_of(j->bias, 0) + s.first, F32_BYTES * s.channels);
	return s;
}

// prefetch_strip asks for a row's part of the strip. A task's rows are too far apart for the hardware to foresee.
INLINE void prefetch_strip(const matrix *m, ptrdiff_t row, const strip *s) {
	const char *end = address(m, row, s->first + s->channels);
	for (const char *line = address(m, row, s->first); line < end; line += CACHE_LINE) prefetch_for_read(line);
}

// load_inputs fills in the strip's inputs for a token, and the taps that they come from.
INLINE void load_inputs(const convolution *j, const strip *s, ptrdiff_t token, tap *taps) {
	const ptrdiff_t n = s->channels;
	find_taps(j, token, s->width, taps);
	prefetch_strip(j->x, token + PREFETCH_TOKENS, s);
	prefetch_strip(j->c->out, token + PREFETCH_TOKENS, s);
	for (int lag = 0; lag < s->width; lag++) {
		float *input = s->inputs[lag];
		if (!taps[lag].m) {
			zero_floats(input, n);
			continue;
		}
		const void *row = address(taps[lag].m, taps[lag].row, s->first);
		if (taps[lag].m->bf16) {
			EACH_VECTOR(i, n) store(input + i, load_bf16((const uint16_t *)row + i, n - i));
		} else {
			memcpy(input, row, F32_BYTES * n);
		}
	}
}

// convolved returns the result before the activation, from channel i of the strip on.
INLINE vec convolved(const strip *s, ptrdiff_t i) {
	vec sum = load(s->bias + i);
	for (int lag = 0; lag < s->width; lag++) sum = fmadd(load(s->inputs[lag] + i), load(s->weights[lag] + i), sum);
	return sum;
}

static void convolve_task(const void *job, int index, int thread) {
	const convolution *j = job;
	float room[2 * j->weight->cols][CONVOLVE_STRIP];
	const strip s = load_strip(j, index, room);
	tap taps[s.width];
	for (ptrdiff_t token = 0; token < j->x->rows; token++) {
		load_inputs(j, &s, token, taps);
		const ptrdiff_t next_slot = j->states->data && token + 1 < j->x->rows ? j->links[token + 1].load : NONE;
		for (int lag = 0; lag < s.width - 1 && next_slot != NONE; lag++) {
			prefetch_strip(j->states, next_slot * (s.width - 1) + lag, &s);
		}
		float *y = row_of(j->c->out, token) + s.first;
		EACH_VECTOR(i, s.channels) {
			const vec sum = convolved(&s, i);
			store_partial(y + i, j->silu ? sum * sigmoid(sum) : sum, s.channels - i);
		}
		const ptrdiff_t slot = j->states->data ? j->links[token].store : NONE;
		for (int lag = 0; lag < s.width - 1 && slot != NONE; lag++) {
			memcpy(row_of(j->states, slot * (s.width - 1) + lag) + s.first, s.inputs[lag], F32_BYTES * s.channels);
		}
	}
}

INLINE void run_convolution(task *run, const call *c, const matrix *states) {
	const convolution j = {
		.x = &c->in[0],
		.weight = &c->in[1],
		.bias = &c->in[2],
		.links = c->in[3].data,
		.silu = c->numbers[0],
		.states = states,
		.c = c,
	};
	parallel_for(run, &j, ceil_div(j.x->cols, CONVOLVE_STRIP));
}

// In: x, the weight, optionally the bias, the links, and optionally the states. Numbers: whether SiLU follows.
// Out: y, and optionally the states, in place.
static void convolve(const call *c) { run_convolution(convolve_task, c, &c->out[1]); }

static void convolve_back_task(const void *job, int index, int thread) {
	const convolution *j = job;
	const matrix *grad_y = &j->c->in[4];
	const matrix *grad_x = &j->c->out[0];
	float room[2 * j->weight->cols][CONVOLVE_STRIP];
	const strip s = load_strip(j, index, room);
	const ptrdiff_t n = s.channels;
	float grad_weights[s.width][CONVOLVE_STRIP];
	float grad_bias[CONVOLVE_STRIP] = {0};
	float grad_sum[CONVOLVE_STRIP];
	zero_floats(grad_weights, s.width * CONVOLVE_STRIP);
	tap taps[s.width];
	for (ptrdiff_t token = 0; token < j->x->rows; token++) {
		load_inputs(j, &s, token, taps);
		prefetch_strip(grad_y, token + PREFETCH_TOKENS, &s);
		EACH_VECTOR(i, n) {
			vec grad = load_partial(row_of(grad_y, token) + s.first + i, n - i);
			if (j->silu) {
				const vec sum = convolved(&s, i);
				const vec gate = sigmoid(sum);
				grad *= gate * (1 + sum * (1 - gate));
			}
			store(grad_sum + i, grad);
			store(grad_bias + i, load(grad_bias + i) + grad);
		}
		zero_floats(row_of(grad_x, token) + s.first, n); // only this token and later ones add to it
		for (int lag = 0; lag < s.width && taps[lag].m; lag++) {
			float *to = row_of(grad_x, taps[lag].row) + s.first;
			EACH_VECTOR(i, n) {
				const vec grad = load(grad_sum + i);
				store(grad_weights[lag] + i, fmadd(grad, load(s.inputs[lag] + i), load(grad_weights[lag] + i)));
				store_partial(to + i, fmadd(grad, load(s.weights[lag] + i), load_partial(to + i, n - i)), n - i);
			}
		}
	}
	for (ptrdiff_t i = 0; i < s.channels; i++) {
		for (int lag = 0; lag < s.width; lag++) row_of(&j->c->out[1], s.first + i)[s.width - 1 - lag] = grad_weights[lag][i];
		row_of(&j->c->out[2], 0)[s.first + i] = grad_bias[i];
	}
}

// In: x, the weight, optionally the bias, the links, and the gradient of y. Numbers: whether SiLU follows.
// Out: the gradients of x, the weight and the bias.
static void convolve_back(const call *c) { run_convolution(convolve_back_task, c, &(matrix){0}); }
