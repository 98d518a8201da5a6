/* The loops for CPUs with AVX2 and BMI2. */
#include "libdecode/coverage/slot_lists.h"
#include "libdecode/coverage/strip.h"

#ifdef __x86_64__
#define LOOP_TARGET __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt")))

#include "libdecode/coverage/masks_avx2.h"

LOOP_TARGET static inline size_t list_eight(const uint32_t *values, uint32_t first, uint32_t *list)
{
    /* The mask has four bits for each value, so it picks their numbers out of a constant. */
    uint32_t mask =
        ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi32(load(values), _mm256_setzero_si256()));
    __m256i packed = _mm256_set1_epi32((int)_pext_u32(0x76543210, mask));
    __m256i numbers =
        _mm256_and_si256(_mm256_srlv_epi32(packed, _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28)),
                         _mm256_set1_epi32(7));

    _mm256_storeu_si256((__m256i_u *)list,
                        _mm256_add_epi32(numbers, _mm256_set1_epi32((int)first)));
    return (size_t)__builtin_popcount(mask) / 4;
}

LOOP_TARGET static inline size_t list_group(const uint32_t *values, uint32_t first, uint32_t *list)
{
    size_t listed = list_eight(values, first, list);

    return listed + list_eight(values + 8, first + 8, list + listed);
}

LOOP_TARGET static inline void scale_piece(const uint32_t *entries, uint32_t factor,
                                           uint32_t *scaled)
{
    const __m256i low = _mm256_set1_epi32(UINT8_MAX);
    const __m256i factors = _mm256_min_epu32(_mm256_set1_epi32((int)factor), low);

#pragma GCC unroll 2
    for (size_t i = 0; i < SLOT_LIST_PIECE; i += 8) {
        __m256i all = load(entries + i), counts = _mm256_mullo_epi16(all & low, factors);
        _mm256_storeu_si256((__m256i_u *)(scaled + i),
                            (all & ~low) | _mm256_min_epu32(counts, low));
    }
}

LOOP_TARGET static inline uint64_t mask_different_64(const uint8_t *a, const uint8_t *b)
{
    return mask_different(a, b) | (uint64_t)mask_different(a + 32, b + 32) << 32;
}

#include "libdecode/coverage/loop_bodies.h"

typedef uint64_t lanes __attribute__((vector_size(32)));

/* Each class of first bytes is all pairs of some low and some high nibbles. */
enum {
    IP = 0x80,
    P4 = 0x40,
    P6 = 0x20, /* as in enum byte_class */
    MT = 0x10, /* MTC */
    PG = 0x08, /* TIP.PGE and TIP.PGD */
    TP = 0x04, /* TIP */
    N2 = 0x02, /* a TNT that ends in 2 */
    B1 = 0x01, /* any other packet of one byte */
};

LOOP_INLINE __m256i classify(__m256i bytes)
{
    static const uint8_t by_low[16] = {
        B1, PG | IP | P4 | P6, N2, B1, B1, 0, B1, 0, B1, MT | P4, B1, B1,
        B1, TP | IP | P4 | P6, B1, 0};
    static const uint8_t by_high[16] = {B1 | PG | TP,
                                        B1 | N2 | PG,
                                        B1 | N2 | PG | TP | IP,
                                        B1 | N2 | PG | IP,
                                        B1 | N2 | PG | TP | IP | P4,
                                        B1 | N2 | PG | IP | P4 | MT,
                                        B1 | N2 | PG | TP | IP | P4 | P6,
                                        B1 | N2 | PG | IP | P4 | P6,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2,
                                        B1 | N2};
    static const uint8_t is_cyc[16] = {[OPCODE_CYC] = P6, [OPCODE_CYC | 8] = P6};
    const __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)by_low));
    const __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)by_high));
    const __m256i cyc = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)is_cyc));
    const __m256i nibble = _mm256_set1_epi8(0x0f), zero = _mm256_setzero_si256();
    __m256i lows = bytes & nibble;
    __m256i class = _mm256_shuffle_epi8(low, lows) &
                    _mm256_shuffle_epi8(high, _mm256_srli_epi16(bytes, 4) & nibble);
    __m256i is_other = _mm256_cmpeq_epi8(class & _mm256_set1_epi8(MT | PG | TP | N2 | B1), zero);

    return _mm256_blendv_epi8(class, _mm256_set1_epi8(BYTE_RARE), is_other) |
           _mm256_shuffle_epi8(cyc, lows) |
           (_mm256_cmpeq_epi8(bytes, zero) & _mm256_set1_epi8(BYTE_DROPPED));
}

LOOP_INLINE void classify_lane(struct strip *strip, const uint8_t *bytes, size_t lane)
{
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; half++) {
        __m256i class = classify(load(bytes + 32 * half));
#pragma GCC unroll 3
        for (size_t plane = 0; plane < PLANE_COUNT; plane++) {
            int bits = _mm256_movemask_epi8(class);
            memcpy((uint8_t *)&strip->survey.planes[plane][lane] + 4 * half, &bits, sizeof bits);
            class = _mm256_add_epi8(class, class);
        }
    }
}

LOOP_INLINE lanes shift_lanes(lanes bits, lanes before)
{
    return (lanes)_mm256_permute4x64_epi64(_mm256_blend_epi32((__m256i)bits, (__m256i)before, 0xc0),
                                           _MM_SHUFFLE(2, 1, 0, 3));
}

LOOP_INLINE uint32_t nonzero_lanes(lanes bits)
{
    return (uint32_t)_mm256_movemask_pd((__m256d)(bits == 0)) ^ 0xf;
}

LOOP_INLINE uint8_t *copy_lane(const struct strip *strip, const uint8_t *in, uint64_t kept,
                               uint8_t *out)
{
#pragma GCC unroll 7
    for (size_t i = 0; i < LANE_BYTES; i += 8) {
        size_t bits = (uint8_t)(kept >> i);
        _mm_storeu_si64(
            out, _mm_shuffle_epi8(_mm_loadu_si64(in + i), _mm_loadu_si64(strip->picks + bits)));
        out += __builtin_popcountll(bits);
    }
    return out;
}

#include "libdecode/coverage/strip_loop.h"

const struct loops loops_avx2 = {scan_bytes, strip_bytes, list_nonzero, add_slot_lists};
#endif
