// The router and the activation of a mixture of experts. They are kernels for the reasons that pointwise.h gives.
#pragma once

#include "pointwise.h"

INLINE int32_t *int_row(const matrix *m, ptrdiff_t row) { return (int32_t *)row_of(m, row); }

// list_largest lists the indices of the count largest of n values, the largest first. A tie goes to the lower index.
// The indices are valid even if some values are NaN.
INLINE void list_largest(const float *values, ptrdiff_t n, int32_t *largest, ptrdiff_t count) {
	for (ptrdiff_t i = 0; i < n; i++) {
		ptrdiff_t place = min(i, count);
		for (; place > 0 && values[i] > values[largest[place - 1]]; place--) {
			if (place < count) largest[place] = largest[place - 1];
		}
		if (place < count) largest[place] = i;
	}
}

// log_sum_exp_of is over the logits of count experts, which are those in the list, or all if the list is NULL.
INLINE float log_sum_exp_of(const float *logits, const int32_t *list, ptrdiff_t count) {
	float largest = -INFINITY;
	float sum = 0;
	for (ptrdiff_t i = 0; i < count; i++) largest = fmaxf(largest, logits[list ? list[i] : i]);
	for (ptrdiff_t i = 0; i < count; i++) sum += expf(logits[list ? list[i] : i] - largest);
	return largest + logf(sum);
}

// route is nn.ExpertOps.Route. In: the logits, and optionally the forced experts.
// Numbers: 1 if the softmax is over the chosen experts only. Out: the preferred experts, the chosen, and their weights.
ROW_KERNEL(route) {
	const float *logits = row_of(&in[0], row);
	int32_t *preferred = int_row(&out[0], row);
	int32_t *chosen = int_row(&out[1], row);
	list_largest(logits, in[0].cols, preferred, n);
	for (ptrdiff_t k = 0; k < n; k++) {
		const int32_t forced = in[1].data ? int_row(&in[1], row)[k] : -1;
		chosen[k] = forced < 0 ? preferred[k] : forced;
	}
	const float log_sum = numbers[0] ? log_sum_exp_of(logits, chosen, n) : log_sum_exp_of(logits, NULL, in[0].cols);
	for (ptrdiff_t k = 0; k < n; k++) row_of(&out[2], row)[k] = expf(logits[chosen[k]] - log_sum);
}

// In: the logits, the chosen experts, their weights, and the weights' gradient. Numbers: as for route.
// Out: the gradient of the logits.
ROW_KERNEL(route_back) {
	const float *logits = row_of(&in[0], row);
	const int32_t *chosen = int_row(&in[1], row);
	const float *weights = row_of(&in[2], row);
	const float *grad_weights = row_of(&in[3], row);
	const ptrdiff_t active = in[1].cols;
	float *grad = zero_floats(row_of(out, row), n);

	float mean_grad = 0;
	for (ptrdiff_t k = 0; k < active; k++) {
		grad[chosen[k]] += weights[k] * grad_weights[k];
		mean_grad += weights[k] * grad_weights[k];
	}
	if (numbers[0]) {
		for (ptrdiff_t k = 0; k < active; k++) grad[chosen[k]] -= weights[k] * mean_grad;
		return;
	}
	const float log_sum = log_sum_exp_of(logits, NULL, n);
	for (ptrdiff_t e = 0; e < n; e++) grad[e] -= expf(logits[e] - log_sum) * mean_grad;
}

// half_row returns the first or the second half of a row.
INLINE matrix half_row(const matrix *m, ptrdiff_t row, int half) {
	const ptrdiff_t cols = m->cols / 2;
	return (matrix){.data = address(m, row, half * cols), .bf16 = PER_WORD == 2, .rows = 1, .cols = cols};
}

// weighted_gate is SwiGLU times a weight for each row. In: gate and up side by side, the weights. Out: y.
ROW_KERNEL(weighted_gate) {
	const matrix gates = half_row(&in[0], row, 0);
	const matrix ups = half_row(&in[0], row, 1);
	const matrix y = OPERAND_ROW(out);
	const float weight = ((const float *)in[1].data)[row];
	EACH_VECTOR(i, n) {
		const vec gate = load_at(&gates, 0, i);
		store_next(&y, 0, i, gate * sigmoid(gate) * load_at(&ups, 0, i) * weight);
	}
}

// In: those of weighted_gate, and the gradient of y.
// Out: the gradients of gate and up side by side, and of the weights.
ROW_KERNEL(weighted_gate_back) {
	const matrix gates = half_row(&in[0], row, 0);
	const matrix ups = half_row(&in[0], row, 1);
	const matrix grad_y = row_slice(&in[2], row, 1);
	const matrix grad_gates = half_row(&out[0], row, 0);
	const matrix grad_ups = half_row(&out[0], row, 1);
	const float weight = ((const float *)in[1].data)[row];
	vec grad_weight = splat(0);
	EACH_VECTOR(i, gates.cols) {
		const vec gate = load_at(&gates, 0, i);
		const vec up = load_at(&ups, 0, i);
		const vec grad = load_at(&grad_y, 0, i);
		const vec open = sigmoid(gate);
		const vec silu = gate * open;
		grad_weight = fmadd(grad * silu, up, grad_weight);
		store_at(&grad_gates, 0, i, grad * weight * up * (open + silu * (1.0f - open)));
		store_at(&grad_ups, 0, i, grad * weight * silu);
	}
	((float *)out[1].data)[row] = reduce_sum(grad_weight);
}
