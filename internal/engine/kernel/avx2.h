// The vector operations for AVX2. vector.h says what each of them does.
#pragma once

// This many of the 16 vector registers hold the sums of a tile. The others hold its operands.
enum { ACCUMULATORS = 12 };

// first_lanes returns the mask of the first n lanes.
INLINE __m256i first_lanes(ptrdiff_t n) {
	return _mm256_cmpgt_epi32(_mm256_set1_epi32(clamp(n, 0, LANES)), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE vec splat(float x) { return _mm256_set1_ps(x); }

INLINE vec load_partial(const float *p, ptrdiff_t n) {
	return n >= LANES ? load(p) : (vec)_mm256_maskload_ps(p, first_lanes(n));
}

INLINE void store_partial(float *p, vec v, ptrdiff_t n) {
	if (n >= LANES) {
		store(p, v);
	} else {
		_mm256_maskstore_ps(p, first_lanes(n), v);
	}
}

INLINE vec load_bf16_pairs(const uint16_t *p, ptrdiff_t n) {
	if (n >= 2 * LANES) return load((const float *)p);
	vec v = {0};
	if (n > 0) memcpy(&v, p, BF16_BYTES * n);
	return v;
}

INLINE vec load_bf16(const uint16_t *p, ptrdiff_t n) {
	__m128i raw = n >= LANES ? _mm_loadu_si128((const __m128i *)p)
	                         : _mm256_castsi256_si128((__m256i)load_bf16_pairs(p, n));
	return (vec)((vec_bits)_mm256_cvtepu16_epi32(raw) << 16);
}

INLINE vec vec_max(vec a, vec b) { return _mm256_max_ps(a, b); }
INLINE vec vec_min(vec a, vec b) { return _mm256_min_ps(a, b); }

// The reductions fold a vector onto itself with these permutations.
enum { SWAP_HALVES = 1, SWAP_PAIRS = 0x4E, SWAP_NEIGHBOURS = 0xB1 };

INLINE float reduce_max(vec v) {
	v = vec_max(v, _mm256_permute2f128_ps(v, v, SWAP_HALVES));
	v = vec_max(v, _mm256_permute_ps(v, SWAP_PAIRS));
	return vec_max(v, _mm256_permute_ps(v, SWAP_NEIGHBOURS))[0];
}

INLINE float reduce_sum(vec v) {
	v += _mm256_permute2f128_ps(v, v, SWAP_HALVES);
	v += _mm256_permute_ps(v, SWAP_PAIRS);
	return v[0] + v[1];
}

INLINE vec fmadd(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vec vec_sqrt(vec v) { return _mm256_sqrt_ps(v); }
INLINE vec round_nearest(vec v) { return _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }

INLINE vec times_power_of_two(vec v, vec n) {
	enum { EXPONENT_BIAS = 127, MANTISSA_BITS = 23 };
	return v * (vec)(((vec_bits)_mm256_cvtps_epi32(n) + EXPONENT_BIAS) << MANTISSA_BITS);
}

INLINE vec zero_if_below(vec x, vec limit, vec v) { return _mm256_and_ps(_mm256_cmp_ps(x, limit, _CMP_NLT_UQ), v); }

INLINE vec keep_lanes(vec v, ptrdiff_t from, ptrdiff_t to, vec other) {
	return _mm256_blendv_ps(other, v, (vec)_mm256_andnot_si256(first_lanes(from), first_lanes(to)));
}

// transpose interleaves single floats, then pairs, then halves.
INLINE void transpose(vec v[LANES]) {
	enum { LOW_PAIRS = 0x44, HIGH_PAIRS = 0xEE, LOW_HALVES = 0x20, HIGH_HALVES = 0x31 };
	vec pairs[LANES], quads[LANES];
	UNROLLED for (int i = 0; i < LANES; i += 2) {
		pairs[i] = _mm256_unpacklo_ps(v[i], v[i + 1]);
		pairs[i + 1] = _mm256_unpackhi_ps(v[i], v[i + 1]);
	}
	UNROLLED for (int i = 0; i < LANES; i += 4) {
		quads[i] = _mm256_shuffle_ps(pairs[i], pairs[i + 2], LOW_PAIRS);
		quads[i + 1] = _mm256_shuffle_ps(pairs[i], pairs[i + 2], HIGH_PAIRS);
		quads[i + 2] = _mm256_shuffle_ps(pairs[i + 1], pairs[i + 3], LOW_PAIRS);
		quads[i + 3] = _mm256_shuffle_ps(pairs[i + 1], pairs[i + 3], HIGH_PAIRS);
	}
	UNROLLED for (int i = 0; i < 4; i++) {
		v[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], LOW_HALVES);
		v[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], HIGH_HALVES);
	}
}

// AVX2 has no bfloat16 arithmetic, so --dtype bf16 is emulated. That is exact, but slower than float32.
#if PER_WORD == 2
INLINE vec dot_accumulate(vec sum, vec a, vec b) {
	const uint32_t high_half = 0xFFFF0000;
	sum = fmadd((vec)((vec_bits)a & high_half), (vec)((vec_bits)b & high_half), sum);
	return fmadd((vec)((vec_bits)a << 16), (vec)((vec_bits)b << 16), sum);
}

// to_bf16 returns the nearest bfloat16 in the low half of each lane. Ties go to even, and NaN stays NaN.
INLINE vec_bits to_bf16(vec v) {
	enum { JUST_UNDER_HALF = 0x7FFF, BF16_NAN = 0x7FC0 };
	vec_bits bits = (vec_bits)v;
	vec_bits nearest = (bits + JUST_UNDER_HALF + (bits >> 16 & 1)) >> 16;
	return nearest | ((vec_bits)_mm256_cmp_ps(v, v, _CMP_UNORD_Q) & BF16_NAN);
}

INLINE vec concat_bf16(vec first, vec second) {
	enum { SWAP_MIDDLE_QUARTERS = 0xD8 }; // packing works within each half of a vector
	__m256i packed = _mm256_packus_epi32((__m256i)to_bf16(first), (__m256i)to_bf16(second));
	return (vec)_mm256_permute4x64_epi64(packed, SWAP_MIDDLE_QUARTERS);
}

INLINE void store_bf16(uint16_t *p, vec v, ptrdiff_t n) {
	vec rounded = concat_bf16(v, v);
	if (n >= LANES) {
		memcpy(p, &rounded, BF16_BYTES * LANES);
	} else {
		memcpy(p, &rounded, BF16_BYTES * n);
	}
}

INLINE vec interleave_bf16(vec even, vec odd) { return (vec)(to_bf16(even) | to_bf16(odd) << 16); }
#endif
