// The causal convolution of a recurrent layer. A task takes a strip of the channels through all the tokens in order.
#pragma once

#include "links.h"
#include "pointwise.h"

enum { CONVOLVE_STRIP = 256 };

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

INLINE vec load_tap(tap t, ptrdiff_t col) { return t.m ? load_at(t.m, t.row, col) : splat(0); }

// A strip is some channels, with their weights as a row for each lag.
typedef struct {
	ptrdiff_t first, channels;
	int width;
	float (*weights)[CONVOLVE_STRIP];
} strip;

INLINE strip load_strip(const convolution *j, int index, float (*weights)[CONVOLVE_STRIP]) {
	strip s = {.first = index * CONVOLVE_STRIP, .width = j->weight->cols, .weights = weights};
	s.channels = min(CONVOLVE_STRIP, j->x->cols - s.first);
	zero_floats(weights, s.width * CONVOLVE_STRIP);
	for (ptrdiff_t i = 0; i < s.channels; i++) {
		for (int lag = 0; lag < s.width; lag++) weights[lag][i] = row_of(j->weight, s.first + i)[s.width - 1 - lag];
	}
	return s;
}

// convolved returns the result before the activation, from channel i of the strip on.
INLINE vec convolved(const convolution *j, const strip *s, const tap *taps, ptrdiff_t i) {
	vec sum = j->bias->data ? load_at(j->bias, 0, s->first + i) : splat(0);
	for (int lag = 0; lag < s->width; lag++) sum = fmadd(load_tap(taps[lag], s->first + i), load(s->weights[lag] + i), sum);
	return sum;
}

static void convolve_task(const void *job, int index, int thread) {
	const convolution *j = job;
	float weights[j->weight->cols][CONVOLVE_STRIP];
	const strip s = load_strip(j, index, weights);
	tap taps[s.width];
	for (ptrdiff_t token = 0; token < j->x->rows; token++) {
		find_taps(j, token, s.width, taps);
		const ptrdiff_t slot = j->states->data ? j->links[token].store : NONE;
		EACH_VECTOR(i, s.channels) {
			const vec sum = convolved(j, &s, taps, i);
			store_at(j->c->out, token, s.first + i, j->silu ? sum * sigmoid(sum) : sum);
			// The oldest input moves first, because the slot may be the one that is being read.
			for (int lag = s.width - 2; lag >= 0 && slot != NONE; lag--) {
				store_at(j->states, slot * (s.width - 1) + lag, s.first + i, load_tap(taps[lag], s.first + i));
			}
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
	float weights[j->weight->cols][CONVOLVE_STRIP];
	const strip s = load_strip(j, index, weights);
	float grad_weights[s.width][CONVOLVE_STRIP];
	float grad_bias[CONVOLVE_STRIP] = {0};
	zero_floats(grad_weights, s.width * CONVOLVE_STRIP);
	tap taps[s.width];
	for (ptrdiff_t token = 0; token < j->x->rows; token++) {
		find_taps(j, token, s.width, taps);
		zero_floats(row_of(grad_x, token) + s.first, s.channels); // only this token and later ones add to it
		EACH_VECTOR(i, s.channels) {
			const ptrdiff_t col = s.first + i;
			vec grad = load_at(grad_y, token, col);
			if (j->silu) {
				const vec sum = convolved(j, &s, taps, i);
				const vec gate = sigmoid(sum);
				grad *= gate * (1 + sum * (1 - gate));
			}
			store(grad_bias + i, load(grad_bias + i) + grad);
			for (int lag = 0; lag < s.width && taps[lag].m; lag++) {
				const ptrdiff_t row = taps[lag].row;
				store(grad_weights[lag] + i, fmadd(grad, load_tap(taps[lag], col), load(grad_weights[lag] + i)));
				store_at(grad_x, row, col, fmadd(grad, load(weights[lag] + i), load_at(grad_x, row, col)));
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
