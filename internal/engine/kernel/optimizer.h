// AdamW in one pass over its four tensors.
#pragma once

#include "pointwise.h"

// Each output sum covers one part of a tensor, which is taken as a single row.
INLINE matrix part_of(const matrix *m, int part, ptrdiff_t parts) {
	ptrdiff_t n = m->rows * m->cols, size = pieces(pieces(n, parts), LANES) * LANES, first = least(n, part * size);
	return dense((float *)m->data + first, 1, least(size, n - first));
}

static void squares_task(const void *job, int part, int thread) {
	enum { STRETCH = 64 * LANES }; // a float32 sum of more would lose digits
	const call *c = job;
	const matrix x = part_of(&c->in[0], part, c->out->cols);
	double all = 0;
	for (ptrdiff_t first = 0; first < x.cols; first += STRETCH) {
		vec sum = splat(0);
		for (ptrdiff_t i = first; i < least(x.cols, first + STRETCH); i += LANES) sum = fused(take(&x, 0, i), floats_at(&x, 0, i), sum);
		all += total(sum);
	}
	row_of(c->out, 0)[part] = all;
}

static void squares(const call *c) { in_parallel(squares_task, c, c->out->cols); }

static void adamw_task(const void *job, int part, int thread) {
	const call *c = job;
	const ptrdiff_t parts = c->out->cols;
	const matrix weight = part_of(&c->out[1], part, parts), grad = part_of(&c->out[2], part, parts);
	const matrix mean = part_of(&c->out[3], part, parts), square = part_of(&c->out[4], part, parts);
	const float *rates = c->in[4].data, lr = rates[0], clip = rates[1], decay = c->numbers[3] ? rates[2] : 1, unbias = rates[3], unbias_root = rates[4];
	const float beta1 = c->numbers[0], rest1 = 1 - c->numbers[0], beta2 = c->numbers[1], rest2 = 1 - c->numbers[1], eps = c->numbers[2];
	vec faults = splat(0);
	EACH_VECTOR(i, weight.cols) {
		vec g = take(&grad, 0, i) * clip, m = take(&mean, 0, i) * beta1 + g * rest1, v = take(&square, 0, i) * beta2 + g * g * rest2;
		vec w = take(&weight, 0, i) * decay - m * unbias / (square_root(v) * unbias_root + eps) * lr;
		put(&weight, 0, i, w), put(&grad, 0, i, splat(0)), put(&mean, 0, i, m), put(&square, 0, i, v);
		faults += w * 0;
	}
	row_of(c->out, 0)[part] = total(faults);
}

// In: the weight, its gradient, the two moments, the rates. Numbers: the betas, epsilon, whether to decay.
// Out: sums that are 0 if the new weights are finite, then the four tensors in the same memory.
static void adamw(const call *c) { in_parallel(adamw_task, c, c->out->cols); }
