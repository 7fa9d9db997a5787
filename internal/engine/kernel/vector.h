// Vectors of LANES floats. They have C's arithmetic operators, and avx2.h and avx512.h each define these functions:
//
//	splat(x)                         x in every lane
//	load_partial(p, n)               n floats, and zeros in the other lanes; n may be negative or above LANES
//	store_partial(p, v, n)           stores the first n lanes
//	load_bf16(p, n)                  like load_partial, widening from bfloat16
//	store_bf16(p, v, n)              like store_partial, rounding to bfloat16
//	load_bf16_pairs(p, n)            n bfloat16 numbers as they are, two in each lane
//	concat_bf16(a, b)                the lanes of a and then those of b, rounded to bfloat16
//	interleave_bf16(a, b)            a[0], b[0], a[1], b[1], ..., rounded to bfloat16
//	vec_max(a, b), vec_min(a, b)     lane by lane; b where either is NaN
//	reduce_max(v), reduce_sum(v)     over the lanes
//	fmadd(a, b, c)                   a * b + c, rounded once
//	dot_accumulate(sum, a, b)        sum plus, in each lane, the dot product of a word of a and a word of b
//	vec_sqrt(v), round_nearest(v)    lane by lane
//	times_power_of_two(v, n)         v * 2^n, for whole numbers n
//	zero_if_below(x, limit, v)       0 in the lanes where x < limit, and v in the others
//	keep_lanes(v, from, to, other)   v in the lanes from to to-1, and other in the rest
//	transpose(v)                     transposes LANES vectors in place
#pragma once

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t vec_bits __attribute__((vector_size(4 * LANES)));
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(1), may_alias));

// A word is 32 bits that hold PER_WORD numbers, which are neighbours in the sum of a matrix product.
// Its type is float only so that it can be moved in a vec.
typedef float word;

enum {
	F32_BYTES = 4,
	BF16_BYTES = 2,
	FLOATS_PER_CACHE_LINE = CACHE_LINE / F32_BYTES,
	// Loops that do little with each number prefetch this far ahead. The hardware prefetcher does not look far enough.
	PREFETCH_BYTES = 4096,
};

INLINE ptrdiff_t min(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
INLINE ptrdiff_t max(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }
INLINE ptrdiff_t clamp(ptrdiff_t x, ptrdiff_t low, ptrdiff_t high) { return min(max(x, low), high); }
INLINE ptrdiff_t ceil_div(ptrdiff_t n, ptrdiff_t size) { return (n + size - 1) / size; }
INLINE ptrdiff_t round_up(ptrdiff_t n, ptrdiff_t size) { return ceil_div(n, size) * size; }

INLINE vec load(const float *p) { return *(const unaligned_vec *)p; }
INLINE void store(float *p, vec v) { *(unaligned_vec *)p = v; }

INLINE void prefetch_for_read(const void *p) { __builtin_prefetch(p); }
INLINE void prefetch_for_write(const void *p) { __builtin_prefetch(p, 1); }
INLINE void prefetch_to_l2(const void *p) { __builtin_prefetch(p, 0, 2); }

// EACH_VECTOR loops over n floats, with i at the start of each vector.
#define EACH_VECTOR(i, n) for (ptrdiff_t i = 0; i < (n); i += LANES)

#if LANES == 16
#include "avx512.h"
#else
#include "avx2.h"
#endif

#if PER_WORD == 1
INLINE vec dot_accumulate(vec sum, vec a, vec b) { return fmadd(a, b, sum); }
#endif

// round_to_operand rounds floats to the precision of a matrix product's operands.
INLINE vec round_to_operand(vec v) {
#if PER_WORD == 2
	return interleave_bf16(splat(0), v); // a bfloat16 is the high half of a float32
#else
	return v;
#endif
}

enum { EXP_MIN = -87, EXP_MAX = 88 };

// vec_exp is within 2e-7 of e^x for x up to EXP_MAX. It is 0 below EXP_MIN, and NaN for NaN.
INLINE vec vec_exp(vec x) {
	// e^x = 2^n * e^r, where r = x - n ln 2 is small. ln 2 is split into two parts to keep r exact.
	const float log2_e = 1.44269504f;
	const float ln2_high = 0.693359375f;
	const float ln2_low = -2.12194440e-4f;
	vec n = round_nearest(x * log2_e);
	vec r = fmadd(n, splat(-ln2_low), fmadd(n, splat(-ln2_high), x));

	// This is the Taylor series of e^r, by Horner's rule.
	vec y = splat(1.0f / 720);
	const float series[] = {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
	UNROLLED for (int i = 0; i < 6; i++) y = fmadd(y, r, splat(series[i]));
	return zero_if_below(x, splat(EXP_MIN), times_power_of_two(y, n));
}

INLINE vec sigmoid(vec x) { return 1 / (1 + vec_exp(vec_min(splat(EXP_MAX), -x))); }

// soft_cap returns cap * tanh(x / cap).
INLINE vec soft_cap(vec x, float cap) { return (2 * sigmoid(x * (2 / cap)) - 1) * cap; }

// soft_cap_slope returns the derivative of soft_cap, given its result.
INLINE vec soft_cap_slope(vec capped, float cap) { return 1 - capped * capped * (1 / (cap * cap)); }

// array_max returns the largest of n values.
INLINE float array_max(const float *values, ptrdiff_t n) {
	vec largest = splat(-INFINITY);
	ptrdiff_t i = 0;
	for (; i + LANES <= n; i += LANES) {
		prefetch_for_read(values + i + PREFETCH_BYTES / F32_BYTES);
		largest = vec_max(largest, load(values + i));
	}
	vec tail = keep_lanes(load_partial(values + i, n - i), 0, n - i, largest);
	return reduce_max(vec_max(largest, tail));
}
