// Vectors of LANES floats. avx2.h and avx512.h each define, besides the obvious:
//
//	load_some, store_some  the first n lanes; a load gives zeros for the rest, and n may be any number
//	load_widened           the same from bfloat16
//	store_rounded          the same to bfloat16
//	load_halves            n bfloat16 as they are, two to a lane
//	larger, smaller        the second operand where either is NaN
//	unless_below           v, or 0 where x < limit
//	between                v in lanes from to to-1, and other in the rest
//	join                   the floats of two vectors as bfloat16, in order
//	weave                  the same, taking from each vector in turn
//	add_products           sum plus the products of the numbers in each lane's words
#pragma once

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));
typedef float loose_vec __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
// A word holds PER_WORD numbers that are neighbours in a product's sum. Only its bits matter.
typedef float word;

INLINE ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
INLINE ptrdiff_t most(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }
INLINE ptrdiff_t clamp(ptrdiff_t x, ptrdiff_t low, ptrdiff_t high) { return least(most(x, low), high); }
// pieces is how many pieces of this size hold n.
INLINE ptrdiff_t pieces(ptrdiff_t n, ptrdiff_t size) { return (n + size - 1) / size; }
INLINE vec load(const float *p) { return *(const loose_vec *)p; }
INLINE void store(float *p, vec v) { *(loose_vec *)p = v; }

#if LANES == 16
#include "avx512.h"
#else
#include "avx2.h"
#endif

#if PER_WORD == 1
INLINE vec add_products(vec sum, vec a, vec b) { return fused(a, b, sum); }
#endif

// exponential is within 2e-7 of e^x for x up to 88. It is 0 below -87, and NaN for NaN.
INLINE vec exponential(vec x) {
	vec n = nearest(x * 1.44269504f);
	vec r = fused(n, splat(2.12194440e-4f), fused(n, splat(-0.693359375f), x)); // x - n ln 2, in two parts
	vec y = splat(1.0f / 720);
	const float series[] = {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
	UNROLLED for (int i = 0; i < 6; i++) y = fused(y, r, splat(series[i]));
	return unless_below(x, splat(-87), times_power_of_two(y, n));
}

// The processor's own prefetching is too timid for loops that do this little with each number.
enum { FETCH_DISTANCE = 4096 };

INLINE float largest_of(const float *values, ptrdiff_t n) {
	vec top = splat(-INFINITY);
	ptrdiff_t i = 0;
	for (; i + LANES <= n; i += LANES) __builtin_prefetch(values + i + FETCH_DISTANCE / 4), top = larger(top, load(values + i));
	return largest(larger(top, between(load_some(values + i, n - i), 0, n - i, top)));
}

INLINE float *floats(ptrdiff_t n) { return scratch(4 * n); }
INLINE matrix dense(float *data, ptrdiff_t rows, ptrdiff_t cols) { return (matrix){data, false, rows, cols, cols}; }
INLINE float *row_of(const matrix *m, ptrdiff_t row) { return (float *)m->data + row * m->stride; }
INLINE char *address(const matrix *m, ptrdiff_t row, ptrdiff_t col) { return (char *)m->data + (row * m->stride + col) * (m->bf16 ? 2 : 4); }

// some_rows is up to n rows of m.
INLINE matrix some_rows(const matrix *m, ptrdiff_t first, ptrdiff_t n) {
	return (matrix){address(m, first, 0), m->bf16, least(n, m->rows - first), m->cols, m->stride};
}

// room_at is how many numbers there are from a place to the end of its row, or else plenty.
INLINE ptrdiff_t room_at(const matrix *m, ptrdiff_t row, ptrdiff_t col) { return m->whole ? 2 * LANES : row < m->rows ? m->cols - col : 0; }

// The compiler drops the checks of type and edge from a copy of a loop in which they are constants.
INLINE matrix known(const matrix *m, bool bf16, bool whole) { return (matrix){m->data, bf16, m->rows, m->cols, m->stride, whole}; }

// floats_at reads a vector from a matrix of either type, with zeros beyond its edges.
INLINE vec floats_at(const matrix *m, ptrdiff_t row, ptrdiff_t col) {
	ptrdiff_t n = room_at(m, row, col);
	return m->bf16 ? load_widened((uint16_t *)address(m, row, col), n) : load_some((float *)address(m, row, col), n);
}

// put writes as much of a vector as the row has room for. Only kernels for bfloat16 write that type.
INLINE void put(const matrix *m, ptrdiff_t row, ptrdiff_t col, vec v) {
#if PER_WORD == 2
	if (m->bf16) return store_rounded((uint16_t *)address(m, row, col), v, room_at(m, row, col));
#endif
	store_some((float *)address(m, row, col), v, room_at(m, row, col));
}

// take and give are floats_at and put, for a loop that goes through the matrix in order.
INLINE vec take(const matrix *m, ptrdiff_t row, ptrdiff_t col) {
	__builtin_prefetch(address(m, row, col) + FETCH_DISTANCE);
	return floats_at(m, row, col);
}

INLINE void give(const matrix *m, ptrdiff_t row, ptrdiff_t col, vec v) {
	__builtin_prefetch(address(m, row, col) + FETCH_DISTANCE, 1);
	put(m, row, col, v);
}
