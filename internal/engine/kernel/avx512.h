// The vector operations that depend on the instruction set, for AVX-512. vector.h describes them.
#pragma once

enum { REGISTERS_FOR_SUMS = 24 };

INLINE __mmask16 first_lanes(ptrdiff_t n) { return _bzhi_u32(0xFFFF, clamp(n, 0, LANES)); }
INLINE vec splat(float x) { return _mm512_set1_ps(x); }
INLINE vec load_some(const float *p, ptrdiff_t n) { return n >= LANES ? load(p) : (vec)_mm512_maskz_loadu_ps(first_lanes(n), p); }
INLINE void store_some(float *p, vec v, ptrdiff_t n) { n >= LANES ? store(p, v) : _mm512_mask_storeu_ps(p, first_lanes(n), v); }

INLINE vec load_widened(const uint16_t *p, ptrdiff_t n) {
	__m256i raw = n >= LANES ? _mm256_loadu_si256((const __m256i *)p) : _mm256_maskz_loadu_epi16(first_lanes(n), p);
	return (vec)((bits)_mm512_cvtepu16_epi32(raw) << 16);
}

INLINE vec load_halves(const uint16_t *p, ptrdiff_t n) { return (vec)_mm512_maskz_loadu_epi16(_bzhi_u32(~0u, clamp(n, 0, 2 * LANES)), p); }
INLINE vec larger(vec a, vec b) { return _mm512_max_ps(a, b); }
INLINE vec smaller(vec a, vec b) { return _mm512_min_ps(a, b); }
INLINE float largest(vec v) { return _mm512_reduce_max_ps(v); }
INLINE float total(vec v) { return _mm512_reduce_add_ps(v); }
INLINE vec fused(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
INLINE vec square_root(vec v) { return _mm512_sqrt_ps(v); }
INLINE vec nearest(vec v) { return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vec times_power_of_two(vec v, vec n) { return _mm512_scalef_ps(v, n); }
INLINE vec unless_below(vec x, vec limit, vec v) { return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(x, limit, _CMP_NLT_UQ), v); }

INLINE vec between(vec v, ptrdiff_t from, ptrdiff_t to, vec other) {
	return _mm512_mask_mov_ps(other, first_lanes(to) & ~first_lanes(from), v);
}

INLINE void transpose(vec v[LANES]) {
	vec t[LANES];
	UNROLLED for (int i = 0; i < LANES; i += 2) t[i] = _mm512_unpacklo_ps(v[i], v[i + 1]), t[i + 1] = _mm512_unpackhi_ps(v[i], v[i + 1]);
	UNROLLED for (int i = 0; i < LANES; i += 4) {
		v[i] = _mm512_shuffle_ps(t[i], t[i + 2], 0x44), v[i + 1] = _mm512_shuffle_ps(t[i], t[i + 2], 0xEE);
		v[i + 2] = _mm512_shuffle_ps(t[i + 1], t[i + 3], 0x44), v[i + 3] = _mm512_shuffle_ps(t[i + 1], t[i + 3], 0xEE);
	}
	UNROLLED for (int i = 0; i < 4; i++) {
		vec a = _mm512_shuffle_f32x4(v[i], v[i + 4], 0x88), b = _mm512_shuffle_f32x4(v[i], v[i + 4], 0xDD);
		vec c = _mm512_shuffle_f32x4(v[i + 8], v[i + 12], 0x88), d = _mm512_shuffle_f32x4(v[i + 8], v[i + 12], 0xDD);
		v[i] = _mm512_shuffle_f32x4(a, c, 0x88), v[i + 8] = _mm512_shuffle_f32x4(a, c, 0xDD);
		v[i + 4] = _mm512_shuffle_f32x4(b, d, 0x88), v[i + 12] = _mm512_shuffle_f32x4(b, d, 0xDD);
	}
}

#if PER_WORD == 2
INLINE vec add_products(vec sum, vec a, vec b) { return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b); }
INLINE vec join(vec first, vec second) { return (vec)_mm512_cvtne2ps_pbh(second, first); }

INLINE void store_rounded(uint16_t *p, vec v, ptrdiff_t n) {
	__m256i halves = (__m256i)_mm512_cvtneps_pbh(v);
	n >= LANES ? _mm256_storeu_si256((__m256i *)p, halves) : _mm256_mask_storeu_epi16(p, first_lanes(n), halves);
}

INLINE vec weave(vec even, vec odd) {
	const bits lane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
	return (vec)_mm512_permutexvar_epi16((__m512i)(lane | (lane + LANES) << 16), (__m512i)join(even, odd));
}
#endif
