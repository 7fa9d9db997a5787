// Views of matrices, and reading and writing them a vector at a time, whichever their type.
#pragma once

#include "vector.h"

INLINE float *scratch_floats(ptrdiff_t n) { return scratch(F32_BYTES * n); }

// zero_floats sets n floats to zero, and returns them.
INLINE float *zero_floats(void *data, ptrdiff_t n) { return memset(data, 0, F32_BYTES * n); }

// dense describes a float32 matrix whose rows follow each other without a gap.
INLINE matrix dense(float *data, ptrdiff_t rows, ptrdiff_t cols) {
	return (matrix){.data = data, .rows = rows, .cols = cols, .stride = cols};
}

// row_of returns a pointer to a row of a float32 matrix.
INLINE float *row_of(const matrix *m, ptrdiff_t row) { return (float *)m->data + row * m->stride; }

INLINE char *address(const matrix *m, ptrdiff_t row, ptrdiff_t col) {
	return (char *)m->data + (row * m->stride + col) * (m->bf16 ? BF16_BYTES : F32_BYTES);
}

// row_slice returns n rows of m from first on, or as many as there are.
INLINE matrix row_slice(const matrix *m, ptrdiff_t first, ptrdiff_t n) {
	return (matrix){
		.data = address(m, first, 0),
		.bf16 = m->bf16,
		.rows = min(n, m->rows - first),
		.cols = m->cols,
		.stride = m->stride,
	};
}

// specialized returns m with its two flags replaced. Where they are constants, the compiler makes a copy of the loop
// that uses the matrix, without the checks of its type and its edges.
INLINE matrix specialized(const matrix *m, bool bf16, bool no_edges) {
	return (matrix){
		.data = m->data,
		.bf16 = bf16,
		.rows = m->rows,
		.cols = m->cols,
		.stride = m->stride,
		.no_edges = no_edges,
	};
}

// left_in_row returns how many elements can be read or written from a position on.
INLINE ptrdiff_t left_in_row(const matrix *m, ptrdiff_t row, ptrdiff_t col) {
	enum { FULL_VECTOR = 2 * LANES }; // of bfloat16
	return m->no_edges ? FULL_VECTOR : (row < m->rows ? m->cols - col : 0);
}

// load_at reads a vector of floats, with zeros beyond the edges of the matrix.
INLINE vec load_at(const matrix *m, ptrdiff_t row, ptrdiff_t col) {
	ptrdiff_t n = left_in_row(m, row, col);
	return m->bf16 ? load_bf16((uint16_t *)address(m, row, col), n) : load_partial((float *)address(m, row, col), n);
}

// store_at writes as much of a vector as fits in the row. The float32 kernels never write bfloat16.
INLINE void store_at(const matrix *m, ptrdiff_t row, ptrdiff_t col, vec v) {
#if PER_WORD == 2
	if (m->bf16) {
		store_bf16((uint16_t *)address(m, row, col), v, left_in_row(m, row, col));
		return;
	}
#endif
	store_partial((float *)address(m, row, col), v, left_in_row(m, row, col));
}

// load_next is load_at with prefetching, for a loop that goes through the matrix in order.
INLINE vec load_next(const matrix *m, ptrdiff_t row, ptrdiff_t col) {
	prefetch_for_read(address(m, row, col) + PREFETCH_BYTES);
	return load_at(m, row, col);
}

// store_next is store_at with prefetching, for a loop that goes through the matrix in order.
INLINE void store_next(const matrix *m, ptrdiff_t row, ptrdiff_t col, vec v) {
	prefetch_for_write(address(m, row, col) + PREFETCH_BYTES);
	store_at(m, row, col, v);
}
