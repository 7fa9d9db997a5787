// The vector operations for AVX-512. vector.h says what each of them does.
#pragma once

// This many of the 32 vector registers hold the sums of a tile. The others hold its operands.
enum { ACCUMULATORS = 24 };

// first_lanes returns the mask of the first n lanes.
INLINE __mmask16 first_lanes(ptrdiff_t n) { return _bzhi_u32(0xFFFF, clamp(n, 0, LANES)); }

INLINE vec splat(float x) { return _mm512_set1_ps(x); }

INLINE vec load_partial(const float *p, ptrdiff_t n) {
	return n >= LANES ? load(p) : (vec)_mm512_maskz_loadu_ps(first_lanes(n), p);
}

INLINE void store_partial(float *p, vec v, ptrdiff_t n) {
	if (n >= LANES) {
		store(p, v);
	} else {
		_mm512_mask_storeu_ps(p, first_lanes(n), v);
	}
}

INLINE vec load_bf16(const uint16_t *p, ptrdiff_t n) {
	__m256i raw = n >= LANES ? _mm256_loadu_si256((const __m256i *)p) : _mm256_maskz_loadu_epi16(first_lanes(n), p);
	return (vec)((vec_bits)_mm512_cvtepu16_epi32(raw) << 16);
}

INLINE vec load_bf16_pairs(const uint16_t *p, ptrdiff_t n) {
	return (vec)_mm512_maskz_loadu_epi16(_bzhi_u32(~0u, clamp(n, 0, 2 * LANES)), p);
}

INLINE vec vec_max(vec a, vec b) { return _mm512_max_ps(a, b); }
INLINE vec vec_min(vec a, vec b) { return _mm512_min_ps(a, b); }
INLINE float reduce_max(vec v) { return _mm512_reduce_max_ps(v); }
INLINE float reduce_sum(vec v) { return _mm512_reduce_add_ps(v); }
INLINE vec fmadd(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
INLINE vec vec_sqrt(vec v) { return _mm512_sqrt_ps(v); }
INLINE vec round_nearest(vec v) { return _mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vec times_power_of_two(vec v, vec n) { return _mm512_scalef_ps(v, n); }

INLINE vec zero_if_below(vec x, vec limit, vec v) {
	return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(x, limit, _CMP_NLT_UQ), v);
}

INLINE vec keep_lanes(vec v, ptrdiff_t from, ptrdiff_t to, vec other) {
	return _mm512_mask_mov_ps(other, first_lanes(to) & ~first_lanes(from), v);
}

// transpose interleaves single floats, then pairs, and then, in two rounds, groups of four.
INLINE void transpose(vec v[LANES]) {
	enum { LOW_PAIRS = 0x44, HIGH_PAIRS = 0xEE, EVEN_QUADS = 0x88, ODD_QUADS = 0xDD };
	vec pairs[LANES];
	UNROLLED for (int i = 0; i < LANES; i += 2) {
		pairs[i] = _mm512_unpacklo_ps(v[i], v[i + 1]);
		pairs[i + 1] = _mm512_unpackhi_ps(v[i], v[i + 1]);
	}
	UNROLLED for (int i = 0; i < LANES; i += 4) {
		v[i] = _mm512_shuffle_ps(pairs[i], pairs[i + 2], LOW_PAIRS);
		v[i + 1] = _mm512_shuffle_ps(pairs[i], pairs[i + 2], HIGH_PAIRS);
		v[i + 2] = _mm512_shuffle_ps(pairs[i + 1], pairs[i + 3], LOW_PAIRS);
		v[i + 3] = _mm512_shuffle_ps(pairs[i + 1], pairs[i + 3], HIGH_PAIRS);
	}
	UNROLLED for (int i = 0; i < 4; i++) {
		vec upper_even = _mm512_shuffle_f32x4(v[i], v[i + 4], EVEN_QUADS);
		vec upper_odd = _mm512_shuffle_f32x4(v[i], v[i + 4], ODD_QUADS);
		vec lower_even = _mm512_shuffle_f32x4(v[i + 8], v[i + 12], EVEN_QUADS);
		vec lower_odd = _mm512_shuffle_f32x4(v[i + 8], v[i + 12], ODD_QUADS);
		v[i] = _mm512_shuffle_f32x4(upper_even, lower_even, EVEN_QUADS);
		v[i + 8] = _mm512_shuffle_f32x4(upper_even, lower_even, ODD_QUADS);
		v[i + 4] = _mm512_shuffle_f32x4(upper_odd, lower_odd, EVEN_QUADS);
		v[i + 12] = _mm512_shuffle_f32x4(upper_odd, lower_odd, ODD_QUADS);
	}
}

#if PER_WORD == 2
INLINE vec dot_accumulate(vec sum, vec a, vec b) { return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b); }
INLINE vec concat_bf16(vec first, vec second) { return (vec)_mm512_cvtne2ps_pbh(second, first); }

INLINE void store_bf16(uint16_t *p, vec v, ptrdiff_t n) {
	__m256i rounded = (__m256i)_mm512_cvtneps_pbh(v);
	if (n >= LANES) {
		_mm256_storeu_si256((__m256i *)p, rounded);
	} else {
		_mm256_mask_storeu_epi16(p, first_lanes(n), rounded);
	}
}

INLINE vec interleave_bf16(vec even, vec odd) {
	// Lane i takes the numbers i and i + LANES of the concatenation.
	const vec_bits lane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
	return (vec)_mm512_permutexvar_epi16((__m512i)(lane | (lane + LANES) << 16), (__m512i)concat_bf16(even, odd));
}
#endif
