// The kernels that treat each token's row alone: embedding, RMSNorm, SwiGLU, GeGLU and RoPE.
//
// XLA could generate them. But a program without any loop of XLA's own compiles in a few milliseconds,
// and runs on one pool of threads.
#pragma once

#include "matrix.h"

// ROW_KERNEL(name) { ... } defines the kernel name, whose tasks each take LANES rows of the first output.
// The body computes one row. It can use in, out and numbers, which are the call's, and these:
//
//	row       the index of the row
//	n         the number of columns of the first output
//	no_edges  a constant that is true if n is a multiple of LANES
#define ROW_KERNEL(name) \
	INLINE void name##_row(ROW_PARAMETERS); \
	static void name##_task(const void *job, int index, int thread) { \
		const call *c = job; \
		ptrdiff_t row = index * LANES; \
		const ptrdiff_t n = c->out->cols; \
		for (; row < min(c->out->rows, (index + 1) * LANES); row++) { \
			if (n % LANES) { \
				name##_row(c->in, c->out, c->numbers, row, n, false); \
			} else { \
				name##_row(c->in, c->out, c->numbers, row, n, true); \
			} \
		} \
	} \
	static void name(const call *c) { parallel_for(name##_task, c, ceil_div(c->out->rows, LANES)); } \
	INLINE void name##_row(ROW_PARAMETERS)

#define ROW_PARAMETERS \
	const matrix *in, const matrix *out, const double *numbers, ptrdiff_t row, ptrdiff_t n, bool no_edges

// In a ROW_KERNEL these return the current row of a matrix, as a matrix of one row.
// They are for a matrix in float32, for one in the type of a product's operands, and for one that may be in either.
#define F32_ROW(m) specialized((matrix[]){row_slice(m, row, 1)}, false, no_edges)
#define OPERAND_ROW(m) specialized((matrix[]){row_slice(m, row, 1)}, PER_WORD == 2, no_edges)
#define ANY_ROW(m) specialized((matrix[]){row_slice(m, row, 1)}, (m)->bf16, no_edges)

// In: the table, the tokens. Out: their rows of the table, rounded as the operands of a product are.
ROW_KERNEL(embed) {
	EACH_VECTOR(i, n) {
		vec embedding = round_to_operand(load_at(&in[0], ((int32_t *)in[1].data)[row], i));
		store_partial(row_of(out, row) + i, embedding, n - i);
	}
}

// inverse_rms returns 1 / sqrt(mean(x^2) + eps) for a matrix of one row.
INLINE float inverse_rms(const matrix *x, float eps) {
	// Two sums take turns, because each addition has to wait for the one before it in the same sum.
	vec newer = splat(0);
	vec older = splat(0);
	EACH_VECTOR(i, x->cols) {
		vec v = load_next(x, 0, i);
		vec sum = fmadd(v, v, older);
		older = newer;
		newer = sum;
	}
	return 1 / sqrtf(reduce_sum(newer + older) / x->cols + eps);
}

// norm is RMSNorm. In: x, the scale. Numbers: epsilon, and an offset that is added to the scale. Out: y.
ROW_KERNEL(norm) {
	const matrix x = F32_ROW(&in[0]);
	const matrix scale = specialized(&in[1], false, no_edges);
	const matrix y = ANY_ROW(out);
	float factor = inverse_rms(&x, numbers[0]);
	const float offset = numbers[1];
	EACH_VECTOR(i, n) store_next(&y, 0, i, load_at(&x, 0, i) * factor * (load_at(&scale, 0, i) + offset));
}

// In: x, the scale, the gradient of y, and optionally a matrix to add to. Numbers: those of norm.
// Out: the gradient of x.
//
// With g = grad_y * scale and f = inverse_rms(x), that is (g - x * f^2 * mean(g * x)) * f.
ROW_KERNEL(norm_back) {
	const matrix x = F32_ROW(&in[0]);
	const matrix scale = specialized(&in[1], false, no_edges);
	const matrix grad_y = ANY_ROW(&in[2]);
	const matrix onto = F32_ROW(&in[3]);
	const matrix grad_x = F32_ROW(out);
	float factor = inverse_rms(&x, numbers[0]);
	const float offset = numbers[1];

	vec dot = splat(0);
	EACH_VECTOR(i, n) dot = fmadd(load_next(&grad_y, 0, i) * (load_at(&scale, 0, i) + offset), load_at(&x, 0, i), dot);
	float projection = reduce_sum(dot) * factor * factor / n;
	EACH_VECTOR(i, n) {
		vec grad = (load_at(&grad_y, 0, i) * (load_at(&scale, 0, i) + offset) - load_at(&x, 0, i) * projection) * factor;
		store_next(&grad_x, 0, i, onto.data ? grad + load_next(&onto, 0, i) : grad);
	}
}

// The job is a call whose output has a row for each part of the tokens. A task sums the scale's gradient over one part.
static void norm_scale_task(const void *job, int part, int thread) {
	const call *c = job;
	const ptrdiff_t n = c->out->cols;
	const ptrdiff_t rows = c->in[0].rows;
	const ptrdiff_t parts = c->out->rows;
	float *sum = zero_floats(row_of(c->out, part), n);
	for (ptrdiff_t row = part * rows / parts; row < (part + 1) * rows / parts; row++) {
		const matrix x = row_slice(&c->in[0], row, 1);
		const matrix grad_y = row_slice(&c->in[1], row, 1);
		float factor = inverse_rms(&x, c->numbers[0]);
		EACH_VECTOR(i, n) {
			vec updated = fmadd(load_at(&x, 0, i) * factor, load_next(&grad_y, 0, i), load_partial(sum + i, n - i));
			store_partial(sum + i, updated, n - i);
		}
	}
}

// In: x, the gradient of y, and optionally a vector to add to. Numbers: epsilon. Out: the gradient of the scale.
static void norm_scale_back(const call *c) {
	enum { PARTS = 16 }; // this is fixed, so that the order of the sum does not depend on the number of threads
	const ptrdiff_t n = c->out->cols;
	matrix partial_sums = dense(scratch_floats(PARTS * n), PARTS, n);
	parallel_for(norm_scale_task,
		&(call){.in = c->in, .out = &partial_sums, .input_count = c->input_count, .numbers = c->numbers}, PARTS);
	EACH_VECTOR(i, n) {
		vec sum = load_at(&c->in[2], 0, i); // an absent matrix reads as zeros
		for (int part = 0; part < PARTS; part++) sum += load_at(&partial_sums, part, i);
		store_partial(row_of(c->out, 0) + i, sum, n - i);
	}
}

// gate is SwiGLU's activation. In: gate, up. Out: y = silu(gate) * up.
ROW_KERNEL(gate) {
	const matrix gates = OPERAND_ROW(&in[0]);
	const matrix up = OPERAND_ROW(&in[1]);
	const matrix y = OPERAND_ROW(out);
	EACH_VECTOR(i, n) {
		vec x = load_next(&gates, 0, i);
		store_next(&y, 0, i, x * sigmoid(x) * load_next(&up, 0, i));
	}
}

// In: gate, up, the gradient of y. Out: the gradients of gate and up.
ROW_KERNEL(gate_back) {
	const matrix gates = OPERAND_ROW(&in[0]);
	const matrix up = OPERAND_ROW(&in[1]);
	const matrix grad_y = ANY_ROW(&in[2]);
	const matrix grad_gate = OPERAND_ROW(&out[0]);
	const matrix grad_up = OPERAND_ROW(&out[1]);
	EACH_VECTOR(i, n) {
		// With s = sigmoid(x), silu(x) is s * x, and its derivative is s * (1 + x * (1 - s)).
		vec x = load_next(&gates, 0, i);
		vec s = sigmoid(x);
		vec grad_times_s = load_next(&grad_y, 0, i) * s;
		store_next(&grad_gate, 0, i, grad_times_s * load_next(&up, 0, i) * fmadd(x, 1 - s, splat(1)));
		store_next(&grad_up, 0, i, grad_times_s * x);
	}
}

// The tanh approximation of GELU is x * sigmoid(GELU_LINEAR * x + GELU_CUBIC * x^3).
#define GELU_LINEAR 1.5957691216f // 2 * sqrt(2 / pi)
#define GELU_CUBIC (0.044715f * GELU_LINEAR)

// gelu_gate is GeGLU's activation. In: gate, up. Out: y = gelu(gate) * up.
ROW_KERNEL(gelu_gate) {
	const matrix gates = OPERAND_ROW(&in[0]);
	const matrix up = OPERAND_ROW(&in[1]);
	const matrix y = OPERAND_ROW(out);
	EACH_VECTOR(i, n) {
		vec x = load_next(&gates, 0, i);
		store_next(&y, 0, i, x * sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x * x)) * load_next(&up, 0, i));
	}
}

// In: gate, up, the gradient of y. Out: the gradients of gate and up.
ROW_KERNEL(gelu_gate_back) {
	const matrix gates = OPERAND_ROW(&in[0]);
	const matrix up = OPERAND_ROW(&in[1]);
	const matrix grad_y = ANY_ROW(&in[2]);
	const matrix grad_gate = OPERAND_ROW(&out[0]);
	const matrix grad_up = OPERAND_ROW(&out[1]);
	EACH_VECTOR(i, n) {
		vec x = load_next(&gates, 0, i);
		vec s = sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x * x));
		vec inner_slope = GELU_LINEAR + 3 * GELU_CUBIC * x * x;
		vec grad_times_s = load_next(&grad_y, 0, i) * s;
		store_next(&grad_gate, 0, i, grad_times_s * load_next(&up, 0, i) * fmadd(x * inner_slope, 1 - s, splat(1)));
		store_next(&grad_up, 0, i, grad_times_s * x);
	}
}

// rotate_heads rotates one token. X has two rows for each head, which are its halves. Angles has cosines, then sines.
INLINE void rotate_heads(const matrix *x, const matrix *angles, float direction, float *out) {
	const matrix y = {.data = out, .rows = x->rows, .cols = x->cols, .stride = x->stride, .no_edges = x->no_edges};
	const matrix cos_and_sin = specialized(angles, false, x->no_edges);
	for (ptrdiff_t row = 0; row < x->rows; row += 2) {
		EACH_VECTOR(i, x->cols) {
			vec cos = load_at(&cos_and_sin, 0, i);
			vec sin = load_at(&cos_and_sin, 1, i) * direction;
			vec first = load_next(x, row, i);
			vec second = load_next(x, row + 1, i);
			store_next(&y, row, i, fmadd(first, cos, -second * sin));
			store_next(&y, row + 1, i, fmadd(second, cos, first * sin));
		}
	}
}

// rotate is RoPE. In: x [T, heads * D], the angles [T, R]. Numbers: 1, or -1 for the backward pass, and then D.
// Out: x, with the first R dimensions of each head rotated.
ROW_KERNEL(rotate) {
	const ptrdiff_t half = in[1].cols / 2;
	const ptrdiff_t head_size = numbers[1];
	const matrix halves = dense(row_of(&in[0], row), n / half, half);
	const matrix angles = dense(row_of(&in[1], row), 2, half);
	if (2 * half < head_size) {
		memcpy(row_of(out, row), row_of(&in[0], row), F32_BYTES * n);
		for (ptrdiff_t head = 0; head < n; head += head_size) {
			const matrix rotary_part = dense(row_of(&in[0], row) + head, 2, half);
			rotate_heads(&rotary_part, &angles, numbers[0], row_of(out, row) + head);
		}
	} else if (half % LANES) {
		rotate_heads(&halves, &angles, numbers[0], row_of(out, row));
	} else {
		rotate_heads((matrix[]){specialized(&halves, false, true)}, &angles, numbers[0], row_of(out, row));
	}
}
