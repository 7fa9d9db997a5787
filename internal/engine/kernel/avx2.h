// The vector operations that depend on the instruction set, for AVX2. vector.h describes them.
#pragma once

enum { REGISTERS_FOR_SUMS = 12 };

INLINE __m256i first_lanes(ptrdiff_t n) { return _mm256_cmpgt_epi32(_mm256_set1_epi32(clamp(n, 0, LANES)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)); }
INLINE vec splat(float x) { return _mm256_set1_ps(x); }
INLINE vec load_some(const float *p, ptrdiff_t n) { return n >= LANES ? load(p) : (vec)_mm256_maskload_ps(p, first_lanes(n)); }
INLINE void store_some(float *p, vec v, ptrdiff_t n) { n >= LANES ? store(p, v) : _mm256_maskstore_ps(p, first_lanes(n), v); }

INLINE vec load_halves(const uint16_t *p, ptrdiff_t n) {
	if (n >= 2 * LANES) return load((const float *)p);
	vec v = {0};
	if (n > 0) memcpy(&v, p, 2 * n);
	return v;
}

INLINE vec load_widened(const uint16_t *p, ptrdiff_t n) {
	__m128i raw = n >= LANES ? _mm_loadu_si128((const __m128i *)p) : _mm256_castsi256_si128((__m256i)load_halves(p, n));
	return (vec)((bits)_mm256_cvtepu16_epi32(raw) << 16);
}

INLINE vec larger(vec a, vec b) { return _mm256_max_ps(a, b); }
INLINE vec smaller(vec a, vec b) { return _mm256_min_ps(a, b); }

INLINE float largest(vec v) {
	v = larger(v, _mm256_permute2f128_ps(v, v, 1));
	v = larger(v, _mm256_permute_ps(v, 0x4E));
	return larger(v, _mm256_permute_ps(v, 0xB1))[0];
}

INLINE float total(vec v) {
	v += _mm256_permute2f128_ps(v, v, 1);
	v += _mm256_permute_ps(v, 0x4E);
	return v[0] + v[1];
}

INLINE vec fused(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vec square_root(vec v) { return _mm256_sqrt_ps(v); }
INLINE vec nearest(vec v) { return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vec times_power_of_two(vec v, vec n) { return v * (vec)(((bits)_mm256_cvtps_epi32(n) + 127) << 23); }
INLINE vec unless_below(vec x, vec limit, vec v) { return _mm256_and_ps(_mm256_cmp_ps(x, limit, _CMP_NLT_UQ), v); }

INLINE vec between(vec v, ptrdiff_t from, ptrdiff_t to, vec other) {
	return _mm256_blendv_ps(other, v, (vec)_mm256_andnot_si256(first_lanes(from), first_lanes(to)));
}

INLINE void transpose(vec v[LANES]) {
	vec t[LANES], u[LANES];
	UNROLLED for (int i = 0; i < LANES; i += 2) t[i] = _mm256_unpacklo_ps(v[i], v[i + 1]), t[i + 1] = _mm256_unpackhi_ps(v[i], v[i + 1]);
	UNROLLED for (int i = 0; i < LANES; i += 4) {
		u[i] = _mm256_shuffle_ps(t[i], t[i + 2], 0x44), u[i + 1] = _mm256_shuffle_ps(t[i], t[i + 2], 0xEE);
		u[i + 2] = _mm256_shuffle_ps(t[i + 1], t[i + 3], 0x44), u[i + 3] = _mm256_shuffle_ps(t[i + 1], t[i + 3], 0xEE);
	}
	UNROLLED for (int i = 0; i < 4; i++) v[i] = _mm256_permute2f128_ps(u[i], u[i + 4], 0x20), v[i + 4] = _mm256_permute2f128_ps(u[i], u[i + 4], 0x31);
}

// AVX2 has no bfloat16 arithmetic, so --dtype bf16 is imitated: exact, but slower than float32.
#if PER_WORD == 2
INLINE vec add_products(vec sum, vec a, vec b) {
	sum = fused((vec)((bits)a & 0xFFFF0000), (vec)((bits)b & 0xFFFF0000), sum);
	return fused((vec)((bits)a << 16), (vec)((bits)b << 16), sum);
}

// rounded has the nearest bfloat16 in the low half of each lane. NaN stays NaN.
INLINE bits rounded(vec v) {
	bits b = (bits)v;
	return (b + 0x7FFF + (b >> 16 & 1)) >> 16 | ((bits)_mm256_cmp_ps(v, v, _CMP_UNORD_Q) & 0x7FC0);
}

INLINE vec join(vec first, vec second) {
	return (vec)_mm256_permute4x64_epi64(_mm256_packus_epi32((__m256i)rounded(first), (__m256i)rounded(second)), 0xD8);
}

INLINE void store_rounded(uint16_t *p, vec v, ptrdiff_t n) {
	vec halves = join(v, v);
	n >= LANES ? memcpy(p, &halves, 2 * LANES) : memcpy(p, &halves, 2 * n);
}

INLINE vec weave(vec even, vec odd) { return (vec)(rounded(even) | rounded(odd) << 16); }
#endif
