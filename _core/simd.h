/* Vector primitives at the native width, on GCC and Clang vector extensions.
 * No algorithm lives here. `simd.pxd` documents each name. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#if defined(__AVX512BW__)
#define LANES 16
#define EVERY_OTHER(i) i, i + 2, i + 4, i + 6, i + 8, i + 10, i + 12, i + 14, \
    i + 16, i + 18, i + 20, i + 22, i + 24, i + 26, i + 28, i + 30
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#define EVERY_OTHER(i) i, i + 2, i + 4, i + 6
#endif
#define PAGE (2 * LANES)

#define VECTOR_OF(bytes) __attribute__((vector_size(bytes), aligned(1), may_alias))
typedef int8_t Bytes VECTOR_OF(4 * LANES);
typedef uint8_t UnsignedBytes VECTOR_OF(4 * LANES);
typedef int32_t Ints VECTOR_OF(4 * LANES);
typedef uint32_t Unsigneds VECTOR_OF(4 * LANES);
typedef float Floats VECTOR_OF(4 * LANES);
typedef double Doubles VECTOR_OF(4 * LANES);
typedef uint64_t Words VECTOR_OF(4 * LANES);
typedef int32_t EightInts VECTOR_OF(32);

#define ALWAYS_INLINE(type) __attribute__((always_inline)) type
#define NEVER_INLINE(type) __attribute__((noinline)) type

#define bytes_of(x) ((Bytes){0} + (int8_t)(x))
#define ints_of(x) ((Ints){0} + (int32_t)(x))
#define floats_of(x) ((float)(x) - (Floats){0})
#define doubles_of(x) ((double)(x) - (Doubles){0})
#define to_floats(v) __builtin_convertvector(v, Floats)
#define vector_lane(v, i) ((v)[i])
#define vector_greater(a, b) ((a) > (b))
#define vector_equal(a, b) ((a) == (b))
#define shift_right_unsigned(v, n) ((Ints)((Unsigneds)(v) >> (n)))
#define add_wrapping(a, b) ((Bytes)((UnsignedBytes)(a) + (UnsignedBytes)(b)))
#if LANES == 8 /* GCC would cross the halves twice, which is slow on AMD */
#define EVERY_OTHER_OF(a, b, i) ((Ints)_mm256_permute4x64_pd( \
    (__m256d)_mm256_shuffle_ps((__m256)(a), (__m256)(b), 0x88 + 0x55 * i), 0xD8))
#else
#define EVERY_OTHER_OF(a, b, i) __builtin_shufflevector(a, b, EVERY_OTHER(i))
#endif
#define even_lanes(a, b) EVERY_OTHER_OF(a, b, 0)
#define odd_lanes(a, b) EVERY_OTHER_OF(a, b, 1)
#define pick_ints(mask, a, b) (((mask) & (a)) | (~(mask) & (b)))
#define pick_floats(mask, a, b) ((Floats)pick_ints(mask, (Ints)(a), (Ints)(b)))

static inline uint64_t bits_of(double x) { uint64_t u; memcpy(&u, &x, 8); return u; }
static inline double from_bits(uint64_t u) { double x; memcpy(&x, &u, 8); return x; }

static inline uint32_t lane_bits(Ints mask) {
#if defined(__AVX512BW__)
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(__AVX2__)
    return _mm256_movemask_ps((__m256)mask);
#else
    return (mask[0] & 1) | (mask[1] & 2) | (mask[2] & 4) | (mask[3] & 8);
#endif
}

static inline uint64_t byte_bits(Bytes mask) {
#if defined(__AVX512BW__)
    return _mm512_movepi8_mask((__m512i)mask);
#elif defined(__AVX2__)
    return (uint32_t)_mm256_movemask_epi8((__m256i)mask);
#else
    uint64_t bits = 0;
    for (int k = 0; k < 16; k++) bits |= (mask[k] & 1) << k;
    return bits;
#endif
}

static inline Bytes test_bits(uint64_t bits, Bytes at) {
    Bytes table = (Bytes)((Words){0} + bits), byte = (Bytes)((Words)at >> 3) & 7;
    Bytes powers = (Bytes)((Words){0} + 0x8040201008040201), bit = at & 7;
#if defined(__AVX512BW__)
    return (Bytes)(_mm512_shuffle_epi8((__m512i)table, (__m512i)byte) &
                   _mm512_shuffle_epi8((__m512i)powers, (__m512i)bit)) != 0;
#elif defined(__AVX2__)
    return (Bytes)(_mm256_shuffle_epi8((__m256i)table, (__m256i)byte) &
                   _mm256_shuffle_epi8((__m256i)powers, (__m256i)bit)) != 0;
#else
    Bytes in_byte = {0}, in_bit = {0};
    for (int8_t k = 0; k < 8; k++) {
        in_byte |= (byte == k) & table[k];
        in_bit |= (bit == k) & powers[k];
    }
    return (in_byte & in_bit) != 0;
#endif
}

static inline Bytes relabel(Bytes label, Bytes old, Bytes new_, Bytes x, Bytes limit) {
#ifdef __AVX512BW__
    __mmask64 above = _mm512_cmpgt_epi8_mask((__m512i)x, (__m512i)limit);
    __mmask64 moves = _mm512_mask_cmpeq_epi8_mask(above, (__m512i)label, (__m512i)old);
    return (Bytes)_mm512_mask_mov_epi8((__m512i)label, moves, (__m512i)new_);
#else
    return label ^ ((label == old) & ((x > limit) & (old ^ new_)));
#endif
}

static inline size_t floats_below(const float *sixteen, float x) {
    const Floats *v = (const Floats *)sixteen;
#if defined(__AVX512BW__)
    return __builtin_popcount(_mm512_cmp_ps_mask(_mm512_set1_ps(x), (__m512)v[0], _CMP_GT_OQ));
#elif defined(__AVX2__)
    __m256i both = _mm256_packs_epi32((__m256i)(v[0] < x), (__m256i)(v[1] < x));
    return __builtin_popcount(_mm256_movemask_epi8(both)) >> 1;
#else
    Ints sum = (v[0] < x) + (v[1] < x) + (v[2] < x) + (v[3] < x);
    sum += __builtin_shufflevector(sum, sum, 2, 3, 0, 1);
    return -(sum[0] + sum[1]);
#endif
}

static inline size_t doubles_below(const double *sixteen, double x) {
    const Doubles *v = (const Doubles *)sixteen;
#if defined(__AVX512BW__)
    __m512d all = _mm512_set1_pd(x);
    return __builtin_popcount(_mm512_kunpackb(_mm512_cmp_pd_mask(all, (__m512d)v[1], _CMP_GT_OQ),
                                              _mm512_cmp_pd_mask(all, (__m512d)v[0], _CMP_GT_OQ)));
#elif defined(__AVX2__)
    __m256i low = _mm256_packs_epi32((__m256i)(v[0] < x), (__m256i)(v[1] < x));
    __m256i high = _mm256_packs_epi32((__m256i)(v[2] < x), (__m256i)(v[3] < x));
    return __builtin_popcount(_mm256_movemask_epi8(_mm256_packs_epi16(low, high))) >> 1;
#else
    Ints sum = {0};
    for (int k = 0; k < 8; k++) sum += (Ints)(v[k] < x);
    return -(sum[0] + sum[2]);
#endif
}

static inline void permute_eight(const uint32_t *from, const uint32_t *order, uint32_t *a,
                                 uint32_t *b) {
#ifdef __AVX2__
    EightInts v = (EightInts)_mm256_permutevar8x32_epi32((__m256i)*(const EightInts *)from,
                                                         (__m256i)*(const EightInts *)order);
    *(EightInts *)a = *(EightInts *)b = v;
#else
    for (int k = 0; k < 8; k++) a[k] = b[k] = from[order[k]];
#endif
}

static inline Floats permute_vector(const float *vector, Ints places) {
#if defined(__AVX512BW__)
    return _mm512_permutexvar_ps((__m512i)places, _mm512_loadu_ps(vector));
#elif defined(__AVX2__)
    return _mm256_permutevar8x32_ps(_mm256_loadu_ps(vector), (__m256i)places);
#else
    places &= LANES - 1;
    return (Floats){vector[places[0]], vector[places[1]], vector[places[2]], vector[places[3]]};
#endif
}

static inline Floats permute_page(const float *page, Ints places) {
#if defined(__AVX512BW__)
    return _mm512_permutex2var_ps(_mm512_loadu_ps(page), (__m512i)places, _mm512_loadu_ps(page + 16));
#elif defined(__AVX2__)
    return _mm256_blendv_ps(permute_vector(page, places), permute_vector(page + LANES, places),
                            (Floats)(places << 28));
#else
    places &= PAGE - 1;
    return (Floats){page[places[0]], page[places[1]], page[places[2]], page[places[3]]};
#endif
}

static inline Ints halves_of(const uint8_t *places) {
#if defined(__AVX512BW__)
    Words wide = (Words)_mm512_cvtepu8_epi64(_mm_loadl_epi64((const __m128i *)places));
#else
    Words wide;
    for (int k = 0; k < LANES / 2; k++) wide[k] = places[k];
#endif
    return (Ints)(wide << 1 | wide << 33 | (uint64_t)1 << 32);
}

#if defined(__AVX512BW__)
#define NATIVE(name) _mm512_##name
#define IN_EACH_QUAD(a, b, c, d) a, b, c, d, a + 4, b + 4, c + 4, d + 4, \
    a + 8, b + 8, c + 8, d + 8, a + 12, b + 12, c + 12, d + 12
#elif defined(__AVX2__)
#define NATIVE(name) _mm256_##name
#define IN_EACH_QUAD(a, b, c, d) a, b, c, d, a + 4, b + 4, c + 4, d + 4
#else
#define IN_EACH_QUAD(a, b, c, d) a, b, c, d
#endif

#ifdef NATIVE
#define floats_sqrt(v) ((Floats)NATIVE(sqrt_ps)(v))
#define doubles_sqrt(v) ((Doubles)NATIVE(sqrt_pd)(v))
#define floats_max(a, b) ((Floats)NATIVE(max_ps)(a, b))
#define doubles_max(a, b) ((Doubles)NATIVE(max_pd)(a, b))
#define multiply_add(a, b, c) ((Doubles)NATIVE(fmadd_pd)(a, b, c))
#else
#define multiply_add(a, b, c) ((a) * (b) + (c))
static inline Floats floats_sqrt(Floats v) {
    for (int k = 0; k < LANES; k++) v[k] = __builtin_sqrtf(v[k]);
    return v;
}
static inline Doubles doubles_sqrt(Doubles v) {
    return (Doubles){__builtin_sqrt(v[0]), __builtin_sqrt(v[1])};
}
static inline Floats floats_max(Floats a, Floats b) { return pick_floats(a > b, a, b); }
static inline Doubles doubles_max(Doubles a, Doubles b) {
    return (Doubles)pick_floats((Ints)(a > b), a, b);
}
#endif

typedef float Quad VECTOR_OF(16);

static inline void transpose_quads(const Floats *from, Floats *to) {
#define LOW_PAIRS(a, b) __builtin_shufflevector(a, b, IN_EACH_QUAD(0, LANES, 1, LANES + 1))
#define HIGH_PAIRS(a, b) __builtin_shufflevector(a, b, IN_EACH_QUAD(2, LANES + 2, 3, LANES + 3))
    Floats a = LOW_PAIRS(from[0], from[2]), b = LOW_PAIRS(from[1], from[3]);
    Floats c = HIGH_PAIRS(from[0], from[2]), d = HIGH_PAIRS(from[1], from[3]);
    to[0] = LOW_PAIRS(a, b), to[1] = HIGH_PAIRS(a, b);
    to[2] = LOW_PAIRS(c, d), to[3] = HIGH_PAIRS(c, d);
}

#define QUAD_AT(k) (*(Quad *)(base + offsets[k]))

static inline ALWAYS_INLINE(Floats) load_quads(const char *base, const int64_t *offsets, int step) {
#if defined(__AVX512BW__)
    Floats v = _mm512_insertf32x4(_mm512_castps128_ps512(QUAD_AT(0)), QUAD_AT(step), 1);
    return _mm512_insertf32x4(_mm512_insertf32x4(v, QUAD_AT(2 * step), 2), QUAD_AT(3 * step), 3);
#elif defined(__AVX2__)
    return _mm256_set_m128(QUAD_AT(step), QUAD_AT(0));
#else
    return QUAD_AT(0);
#endif
}

static inline ALWAYS_INLINE(void) gather_quads(const char *base, const int64_t *offsets,
                                               Floats *fields) {
    Floats v[4];
    for (int k = 0; k < 4; k++) v[k] = load_quads(base, offsets + k, 4);
    transpose_quads(v, fields);
}

static inline ALWAYS_INLINE(void) gather_pairs(const char *base, const int64_t *offsets,
                                               Floats *fields) {
    Floats even = load_quads(base, offsets, 2), odd = load_quads(base, offsets + 1, 2);
    fields[0] = __builtin_shufflevector(even, odd, IN_EACH_QUAD(0, 1, LANES, LANES + 1));
    fields[1] = __builtin_shufflevector(even, odd, IN_EACH_QUAD(2, 3, LANES + 2, LANES + 3));
}

static inline ALWAYS_INLINE(void) scatter_quads(char *base, const int64_t *offsets,
                                                const Floats *fields) {
    Floats v[4];
    transpose_quads(fields, v);
    for (int k = 0; k < 4; k++) {
        QUAD_AT(k) = __builtin_shufflevector(v[k], v[k], 0, 1, 2, 3);
#if LANES >= 8
        QUAD_AT(k + 4) = __builtin_shufflevector(v[k], v[k], 4, 5, 6, 7);
#endif
#if LANES == 16
        QUAD_AT(k + 8) = _mm512_extractf32x4_ps(v[k], 2);
        QUAD_AT(k + 12) = _mm512_extractf32x4_ps(v[k], 3);
#endif
    }
}

#define prefetch_to_write(address) __builtin_prefetch(address, 1)
#define prefetch_far(address) __builtin_prefetch(address, 0, 2)
#define keep_scalar() __asm__ volatile("")

static inline Doubles widen(const float *from) {
#if defined(__AVX512BW__)
    return (Doubles)_mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif defined(__AVX2__)
    return (Doubles)_mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    return (Doubles){from[0], from[1]};
#endif
}

static inline void store_narrowed(float *to, Doubles v) {
    typedef float Halves VECTOR_OF(2 * LANES);
    *(Halves *)to = __builtin_convertvector(v, Halves);
}

static inline double sum_doubles(Doubles v) {
#if defined(__AVX512BW__)
    return _mm512_reduce_add_pd((__m512d)v);
#elif defined(__AVX2__)
    return (v[0] + v[2]) + (v[1] + v[3]);
#else
    return v[0] + v[1];
#endif
}

static inline float sum_sixteen(const Floats *v) {
#if LANES == 16
    typedef float Eight VECTOR_OF(32);
    Eight eight = __builtin_shufflevector(v[0], v[0], 0, 1, 2, 3, 4, 5, 6, 7) +
                  __builtin_shufflevector(v[0], v[0], 8, 9, 10, 11, 12, 13, 14, 15);
#elif LANES == 8
    Floats eight = v[0] + v[1];
#endif
#if LANES >= 8
    Quad quad = __builtin_shufflevector(eight, eight, 0, 1, 2, 3) +
                __builtin_shufflevector(eight, eight, 4, 5, 6, 7);
#else
    Quad quad = (v[0] + v[2]) + (v[1] + v[3]);
#endif
    quad += __builtin_shufflevector(quad, quad, 2, 3, 0, 1);
    return quad[0] + quad[1];
}

#if defined(__AVX512BW__)
#define some_doubles(from, count) ((Doubles)_mm512_maskz_loadu_pd((1u << (count)) - 1, from))
#define some_widened(from, count) \
    ((Doubles)_mm512_cvtps_pd(_mm256_maskz_loadu_ps((1u << (count)) - 1, from)))
#elif defined(__AVX2__)
#define some_doubles(from, count) ((Doubles)_mm256_maskload_pd( \
    from, _mm256_cmpgt_epi64(_mm256_set1_epi64x(count), _mm256_setr_epi64x(0, 1, 2, 3))))
#define some_widened(from, count) ((Doubles)_mm256_cvtps_pd( \
    _mm_maskload_ps(from, _mm_cmpgt_epi32(_mm_set1_epi32(count), _mm_setr_epi32(0, 1, 2, 3)))))
#else
#define some_doubles(from, count) ((Doubles){(from)[0], (count) > 1 ? (from)[1] : 0})
#define some_widened some_doubles
#endif
