// The gradient's norm, and AdamW in one pass over its four tensors.
//
// Both kernels cut a tensor into as many parts as their first output has elements. Each part is one task.
#pragma once

#include "matrix.h"

// part_of returns one of the parts of a float32 tensor, as a matrix of one row.
INLINE matrix part_of(const matrix *m, int part, ptrdiff_t parts) {
	const ptrdiff_t n = m->rows * m->cols;
	const ptrdiff_t part_size = round_up(ceil_div(n, parts), LANES);
	const ptrdiff_t first = min(n, part * part_size);
	return dense((float *)m->data + first, 1, min(part_size, n - first));
}

static void squares_task(const void *job, int part, int thread) {
	enum { BLOCK = 64 * LANES }; // a float32 sum of more than this would lose digits
	const call *c = job;
	const matrix x = part_of(&c->in[0], part, c->out->cols);
	double total = 0;
	for (ptrdiff_t first = 0; first < x.cols; first += BLOCK) {
		vec sum = splat(0);
		for (ptrdiff_t i = first; i < min(x.cols, first + BLOCK); i += LANES) {
			sum = fmadd(load_next(&x, 0, i), load_at(&x, 0, i), sum);
		}
		total += reduce_sum(sum);
	}
	row_of(c->out, 0)[part] = total;
}

// In: a tensor. Out: the sum of the squares of each part.
static void squares(const call *c) { parallel_for(squares_task, c, c->out->cols); }

static void adamw_task(const void *job, int part, int thread) {
	enum { RATES = 4 };
	enum { LEARNING_RATE, CLIP_FACTOR, DECAY_FACTOR, UNBIAS_MEAN, UNBIAS_ROOT }; // as in package nn
	enum { BETA1, BETA2, EPS, DECAYS };
	const call *c = job;
	const ptrdiff_t parts = c->out->cols;
	const matrix weight = part_of(&c->out[1], part, parts);
	const matrix grad = part_of(&c->out[2], part, parts);
	const matrix first_moment = part_of(&c->out[3], part, parts);
	const matrix second_moment = part_of(&c->out[4], part, parts);

	const float *rates = c->in[RATES].data;
	const float lr = rates[LEARNING_RATE];
	const float clip = rates[CLIP_FACTOR];
	const float decay = c->numbers[DECAYS] ? rates[DECAY_FACTOR] : 1;
	const float unbias_mean = rates[UNBIAS_MEAN];
	const float unbias_root = rates[UNBIAS_ROOT];
	const float beta1 = c->numbers[BETA1];
	const float one_minus_beta1 = 1 - c->numbers[BETA1];
	const float beta2 = c->numbers[BETA2];
	const float one_minus_beta2 = 1 - c->numbers[BETA2];
	const float eps = c->numbers[EPS];

	vec non_finite = splat(0);
	EACH_VECTOR(i, weight.cols) {
		vec g = load_next(&grad, 0, i) * clip;
		vec m = load_next(&first_moment, 0, i) * beta1 + g * one_minus_beta1;
		vec v = load_next(&second_moment, 0, i) * beta2 + g * g * one_minus_beta2;
		vec w = load_next(&weight, 0, i) * decay - m * unbias_mean / (vec_sqrt(v) * unbias_root + eps) * lr;
		store_at(&weight, 0, i, w);
		store_at(&grad, 0, i, splat(0));
		store_at(&first_moment, 0, i, m);
		store_at(&second_moment, 0, i, v);
		non_finite += w * 0; // this is NaN if w is infinite or NaN
	}
	row_of(c->out, 0)[part] = reduce_sum(non_finite);
}

// In: the weight, its gradient, the two moments, the rates. Numbers: the betas, epsilon, and 1 for weight decay.
// Out: for each part 0 if its new weights are finite, and then the four tensors, which are updated in place.
static void adamw(const call *c) { parallel_for(adamw_task, c, c->out->cols); }
