/* The loops for CPUs with AVX2 and BMI2. */
#include "libdecode/coverage/loops.h"

const struct loops *loops_best(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        return &loops_avx2;
#endif
    return &loops_scalar;
}

#ifdef __x86_64__
#include <immintrin.h>

#define LOOP_TARGET __attribute__((target("avx2,bmi,bmi2,lzcnt,popcnt")))

LOOP_TARGET static inline __m256i load(const void *bytes)
{
    return _mm256_loadu_si256(bytes);
}

LOOP_TARGET static inline uint32_t mask_different(const uint8_t *a, const uint8_t *b)
{
    return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(load(a), load(b)));
}

LOOP_TARGET static inline uint32_t mask_equal(const uint8_t *bytes, uint8_t value)
{
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_cmpeq_epi8(load(bytes), _mm256_set1_epi8((char)value)));
}

LOOP_TARGET static inline uint32_t mask_odd(const uint8_t *bytes)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(load(bytes), 7));
}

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

LOOP_TARGET static inline void scale_eight(const uint32_t *entries, uint32_t factor,
                                           uint32_t *scaled)
{
    const __m256i low = _mm256_set1_epi32(UINT8_MAX), all = load(entries);
    __m256i counts =
        _mm256_mullo_epi16(all & low, _mm256_min_epu32(_mm256_set1_epi32((int)factor), low));

    _mm256_storeu_si256((__m256i_u *)scaled, (all & ~low) | _mm256_min_epu32(counts, low));
}

#include "libdecode/coverage/loop_bodies.h"
#include "libdecode/coverage/strip_avx2.h"

const struct loops loops_avx2 = {scan_bytes, strip_bytes, list_nonzero, add_slot_lists};
#endif
