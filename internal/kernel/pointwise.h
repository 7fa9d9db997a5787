// Kernels that treat each row by itself. XLA could write them, but a program without a loop of
// XLA's own compiles in a few milliseconds, and stays on one pool of threads.
#pragma once

#include "pack.h"

// BY_ROWS defines a kernel from a function of one row of its first output.
#define BY_ROWS(name) \
	INLINE void name##_row(const matrix *in, const matrix *out, const double *numbers, ptrdiff_t row, ptrdiff_t n); \
	static void name##_task(const void *job, int index, int thread) { \
		const call *c = job; \
		for (ptrdiff_t row = index * LANES; row < least(c->out->rows, (index + 1) * LANES); row++) name##_row(c->in, c->out, c->numbers, row, c->out->cols); \
	} \
	static void name(const call *c) { in_parallel(name##_task, c, pieces(c->out->rows, LANES)); } \
	INLINE void name##_row(const matrix *in, const matrix *out, const double *numbers, ptrdiff_t row, ptrdiff_t n)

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

INLINE float inverse_root_mean_square(const float *x, ptrdiff_t n, float eps) {
	vec squares = splat(0);
	EACH_VECTOR(i, n) squares = fused(load_some(x + i, n - i), load_some(x + i, n - i), squares);
	return 1 / sqrtf(total(squares) / n + eps);
}

// In: x, the scale. Numbers: epsilon.
BY_ROWS(norm) {
	const float *x = row_of(&in[0], row), *scale = in[1].data;
	const matrix y = some_rows(out, row, 1);
	float factor = inverse_root_mean_square(x, n, numbers[0]);
	EACH_VECTOR(i, n) put(&y, 0, i, load_some(x + i, n - i) * factor * load_some(scale + i, n - i));
}

// In: x, the scale, the gradient of y, the matrix to add to. Out: the gradient of x.
BY_ROWS(norm_back) {
	const float *x = row_of(&in[0], row), *scale = in[1].data, *grad = row_of(&in[2], row), *onto = in[3].data ? row_of(&in[3], row) : NULL;
	float *result = row_of(out, row), factor = inverse_root_mean_square(x, n, numbers[0]);
	vec along = splat(0);
	EACH_VECTOR(i, n) along = fused(load_some(grad + i, n - i) * load_some(scale + i, n - i), load_some(x + i, n - i), along);
	float shrink = total(along) * factor * factor / n;
	EACH_VECTOR(i, n) {
		vec v = (load_some(grad + i, n - i) * load_some(scale + i, n - i) - load_some(x + i, n - i) * shrink) * factor;
		store_some(result + i, onto ? v + load_some(onto + i, n - i) : v, n - i);
	}
}

// In: x, the gradient of y. Out: the gradient of the scale, as parts to be added up, one a row.
static void norm_scale_task(const void *job, int part, int thread) {
	const call *c = job;
	ptrdiff_t n = c->out->cols, rows = c->in[0].rows, parts = c->out->rows;
	float *sum = memset(row_of(c->out, part), 0, 4 * n);
	for (ptrdiff_t row = part * rows / parts; row < (part + 1) * rows / parts; row++) {
		const float *x = row_of(&c->in[0], row), *grad = row_of(&c->in[1], row);
		float factor = inverse_root_mean_square(x, n, c->numbers[0]);
		EACH_VECTOR(i, n) store_some(sum + i, fused(load_some(x + i, n - i) * factor, load_some(grad + i, n - i), load_some(sum + i, n - i)), n - i);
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
	const matrix gates = some_rows(&in[0], row, 1), up = some_rows(&in[1], row, 1), y = some_rows(out, row, 1);
	EACH_VECTOR(i, n) {
		vec x = floats_at(&gates, 0, i);
		put(&y, 0, i, x * sigmoid(x) * floats_at(&up, 0, i));
	}
}

// In: gate, up, the gradient of y. Out: the gradients of gate and up.
BY_ROWS(gate_back) {
	const matrix gates = some_rows(&in[0], row, 1), up = some_rows(&in[1], row, 1), grad = some_rows(&in[2], row, 1);
	const matrix gate_grad = some_rows(&out[0], row, 1), up_grad = some_rows(&out[1], row, 1);
	EACH_VECTOR(i, n) {
		vec x = floats_at(&gates, 0, i), s = sigmoid(x), g = floats_at(&grad, 0, i) * s;
		put(&gate_grad, 0, i, g * floats_at(&up, 0, i) * fused(x, 1 - s, splat(1)));
		put(&up_grad, 0, i, g * x);
	}
}

// In: x as [T, heads * D], the angles [T, D]. Numbers: 1, or -1 to turn back.
BY_ROWS(rotate) {
	ptrdiff_t half = in[1].cols / 2;
	const float *x = row_of(&in[0], row), *angles = row_of(&in[1], row);
	float *y = row_of(out, row), direction = numbers[0];
	EACH_VECTOR(i, half) {
		vec cos = load_some(angles + i, half - i), sin = load_some(angles + half + i, half - i) * direction;
		for (ptrdiff_t at = i; at < n; at += 2 * half) {
			vec a = load_some(x + at, half - i), b = load_some(x + at + half, half - i);
			store_some(y + at, fused(a, cos, -b * sin), half - i);
			store_some(y + at + half, fused(b, cos, a * sin), half - i);
		}
	}
}
