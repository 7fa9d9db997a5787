// Kernels that treat each row by itself. XLA could write them, but a program without a loop of
// XLA's own compiles in a few milliseconds, and stays on one pool of threads.
#pragma once

#include "pack.h"

// These are one row of a matrix in float32, in the type of the products, and in either.
#define WIDE(m) known((matrix[]){some_rows(m, row, 1)}, false, whole)
#define NARROW(m) known((matrix[]){some_rows(m, row, 1)}, PER_WORD == 2, whole)
#define EITHER(m) known((matrix[]){some_rows(m, row, 1)}, (m)->bf16, whole)

// BY_ROWS defines a kernel from a function of one row of its first output, which has n columns.
#define BY_ROWS(name) \
	INLINE void name##_row(const matrix *in, const matrix *out, const double *numbers, ptrdiff_t row, ptrdiff_t n, bool whole); \
	static void name##_task(const void *job, int index, int thread) { \
		const call *c = job; \
		for (ptrdiff_t row = index * LANES, n = c->out->cols; row < least(c->out->rows, (index + 1) * LANES); row++) \
			n % LANES ? name##_row(c->in, c->out, c->numbers, row, n, false) : name##_row(c->in, c->out, c->numbers, row, n, true); \
	} \
	static void name(const call *c) { in_parallel(name##_task, c, pieces(c->out->rows, LANES)); } \
	INLINE void name##_row(const matrix *in, const matrix *out, const double *numbers, ptrdiff_t row, ptrdiff_t n, bool whole)

#define EACH_VECTOR(i, n) for (ptrdiff_t i = 0; i < (n); i += LANES)

// In: the table, the tokens. A float32 table is rounded as the operands of products are.
BY_ROWS(embed) {
	EACH_VECTOR(i, n) {
		vec v = floats_at(&in[0], ((int32_t *)in[1].data)[row], i);
#if PER_WORD == 2
		v = weave(splat(0), v);
#endif
		store_some(row_of(out, row) + i, v, n - i);
	}
}

INLINE float inverse_root_mean_square(const matrix *x, float eps) {
	vec squares = splat(0), others = splat(0); // two sums, as each must wait for its last term
	EACH_VECTOR(i, x->cols) {
		vec v = take(x, 0, i), sum = fused(v, v, others);
		others = squares, squares = sum;
	}
	return 1 / sqrtf(total(squares + others) / x->cols + eps);
}

// In: x, the scale. Numbers: epsilon.
BY_ROWS(norm) {
	const matrix x = WIDE(&in[0]), scale = known(&in[1], false, whole), y = EITHER(out);
	float factor = inverse_root_mean_square(&x, numbers[0]);
	EACH_VECTOR(i, n) give(&y, 0, i, floats_at(&x, 0, i) * factor * floats_at(&scale, 0, i));
}

// In: x, the scale, the gradient of y, the matrix to add to. Out: the gradient of x.
BY_ROWS(norm_back) {
	const matrix x = WIDE(&in[0]), scale = known(&in[1], false, whole), grad = EITHER(&in[2]), onto = WIDE(&in[3]), result = WIDE(out);
	float factor = inverse_root_mean_square(&x, numbers[0]);
	vec along = splat(0);
	EACH_VECTOR(i, n) along = fused(take(&grad, 0, i) * floats_at(&scale, 0, i), floats_at(&x, 0, i), along);
	float shrink = total(along) * factor * factor / n;
	EACH_VECTOR(i, n) {
		vec v = (floats_at(&grad, 0, i) * floats_at(&scale, 0, i) - floats_at(&x, 0, i) * shrink) * factor;
		give(&result, 0, i, onto.data ? v + take(&onto, 0, i) : v);
	}
}

// In: x, the gradient of y. Out: the gradient of the scale, as parts to be added up, one a row.
static void norm_scale_task(const void *job, int part, int thread) {
	const call *c = job;
	ptrdiff_t n = c->out->cols, rows = c->in[0].rows, parts = c->out->rows;
	float *sum = memset(row_of(c->out, part), 0, 4 * n);
	for (ptrdiff_t row = part * rows / parts; row < (part + 1) * rows / parts; row++) {
		const matrix x = some_rows(&c->in[0], row, 1), grad = some_rows(&c->in[1], row, 1);
		float factor = inverse_root_mean_square(&x, c->numbers[0]);
		EACH_VECTOR(i, n) store_some(sum + i, fused(floats_at(&x, 0, i) * factor, take(&grad, 0, i), load_some(sum + i, n - i)), n - i);
	}
}

// In: x, the gradient of y, the vector to add to. Out: the gradient of the scale.
static void norm_scale_back(const call *c) {
	enum { PARTS = 16 };
	ptrdiff_t n = c->out->cols;
	matrix parts = dense(floats(PARTS * n), PARTS, n);
	in_parallel(norm_scale_task, &(call){c->in, &parts, c->inputs, c->numbers}, PARTS);
	EACH_VECTOR(i, n) {
		vec sum = floats_at(&c->in[2], 0, i);
		for (int part = 0; part < PARTS; part++) sum += floats_at(&parts, part, i);
		store_some(row_of(c->out, 0) + i, sum, n - i);
	}
}

INLINE vec sigmoid(vec x) { return 1 / (1 + exponential(smaller(splat(88), -x))); }

// In: gate, up.
BY_ROWS(gate) {
	const matrix gates = NARROW(&in[0]), up = NARROW(&in[1]), y = NARROW(out);
	EACH_VECTOR(i, n) {
		vec x = take(&gates, 0, i);
		give(&y, 0, i, x * sigmoid(x) * take(&up, 0, i));
	}
}

// In: gate, up, the gradient of y. Out: the gradients of gate and up.
BY_ROWS(gate_back) {
	const matrix gates = NARROW(&in[0]), up = NARROW(&in[1]), grad = EITHER(&in[2]), gate_grad = NARROW(&out[0]), up_grad = NARROW(&out[1]);
	EACH_VECTOR(i, n) {
		vec x = take(&gates, 0, i), s = sigmoid(x), g = take(&grad, 0, i) * s;
		give(&gate_grad, 0, i, g * take(&up, 0, i) * fused(x, 1 - s, splat(1)));
		give(&up_grad, 0, i, g * x);
	}
}

INLINE void rotate_pairs(const matrix *x, const matrix *angles, float direction, float *out) {
	const matrix y = {out, false, x->rows, x->cols, x->stride, x->whole}, turn = known(angles, false, x->whole);
	for (ptrdiff_t first = 0; first < x->rows; first += 2)
		EACH_VECTOR(i, x->cols) {
			vec cos = floats_at(&turn, 0, i), sin = floats_at(&turn, 1, i) * direction, a = take(x, first, i), b = take(x, first + 1, i);
			give(&y, first, i, fused(a, cos, -b * sin));
			give(&y, first + 1, i, fused(b, cos, a * sin));
		}
}

// In: x as [T, heads * D], the angles [T, D]. Numbers: 1, or -1 to turn back.
BY_ROWS(rotate) {
	const ptrdiff_t half = in[1].cols / 2;
	const matrix halves = dense(row_of(&in[0], row), n / half, half), angles = dense(row_of(&in[1], row), 2, half);
	if (half % LANES) rotate_pairs(&halves, &angles, numbers[0], row_of(out, row));
	else rotate_pairs((matrix[]){known(&halves, false, true)}, &angles, numbers[0], row_of(out, row));
}
