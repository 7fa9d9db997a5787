// Arithmetic on small float32 matrices that stay in one core's cache. Every size is a multiple of SMALL_STEP.
#pragma once

#include "matrix.h"

enum { SMALL_STEP = 32 };

// A workspace hands out the memory of one thread's matrices. A copy of it forgets all that is handed out later.
typedef struct {
	float *next;
} workspace;

INLINE matrix small_zeros(workspace *w, ptrdiff_t rows, ptrdiff_t cols) {
	const matrix m = dense(zero_floats(w->next, rows * cols), rows, cols);
	w->next += rows * cols;
	return m;
}

// add_strided_product adds a·b to sum. Element (i, j) of a is at a[i * row_step + j * col_step].
static void add_strided_product(matrix sum, const float *a, ptrdiff_t row_step, ptrdiff_t col_step, matrix b) {
	enum { ROWS = LANES / 2, VECTORS = 2 };
	for (ptrdiff_t col = 0; col < sum.cols; col += VECTORS * LANES) {
		for (ptrdiff_t row = 0; row < sum.rows; row += ROWS) {
			vec tile[ROWS][VECTORS];
			UNROLLED for (int i = 0; i < ROWS; i++) {
				UNROLLED for (int v = 0; v < VECTORS; v++) tile[i][v] = load(row_of(&sum, row + i) + col + v * LANES);
			}
			for (ptrdiff_t j = 0; j < b.rows; j++) {
				UNROLLED for (int i = 0; i < ROWS; i++) {
					const vec left = splat(a[(row + i) * row_step + j * col_step]);
					UNROLLED for (int v = 0; v < VECTORS; v++) {
						tile[i][v] = fmadd(left, load(row_of(&b, j) + col + v * LANES), tile[i][v]);
					}
				}
			}
			UNROLLED for (int i = 0; i < ROWS; i++) {
				UNROLLED for (int v = 0; v < VECTORS; v++) store(row_of(&sum, row + i) + col + v * LANES, tile[i][v]);
			}
		}
	}
}

// add_small_product adds a·b to sum, and add_transposed_product adds aᵀ·b.
INLINE void add_small_product(matrix sum, matrix a, matrix b) { add_strided_product(sum, a.data, a.stride, 1, b); }
INLINE void add_transposed_product(matrix sum, matrix a, matrix b) { add_strided_product(sum, a.data, 1, a.stride, b); }

static matrix small_product(workspace *w, matrix a, matrix b) {
	const matrix product = small_zeros(w, a.rows, b.cols);
	add_small_product(product, a, b);
	return product;
}

static matrix small_transpose(workspace *w, matrix m) {
	const matrix result = small_zeros(w, m.cols, m.rows);
	for (ptrdiff_t row = 0; row < m.rows; row += LANES) {
		EACH_VECTOR(col, m.cols) {
			vec block[LANES];
			UNROLLED for (int i = 0; i < LANES; i++) block[i] = load(row_of(&m, row + i) + col);
			transpose(block);
			UNROLLED for (int i = 0; i < LANES; i++) store(row_of(&result, col + i) + row, block[i]);
		}
	}
	return result;
}

// add_multiple adds factor times n floats to sum.
INLINE void add_multiple(float *sum, float factor, const float *x, ptrdiff_t n) {
	EACH_VECTOR(i, n) store(sum + i, fmadd(splat(factor), load(x + i), load(sum + i)));
}

// scaled_rows returns m with each row multiplied by its factor.
static matrix scaled_rows(workspace *w, const float *factors, matrix m) {
	const matrix result = small_zeros(w, m.rows, m.cols);
	for (ptrdiff_t row = 0; row < m.rows; row++) add_multiple(row_of(&result, row), factors[row], row_of(&m, row), m.cols);
	return result;
}

// multiply_elements multiplies each element of m by that of factors.
INLINE void multiply_elements(matrix m, matrix factors) {
	float *data = m.data;
	EACH_VECTOR(i, m.rows * m.cols) store(data + i, load(data + i) * load((float *)factors.data + i));
}
