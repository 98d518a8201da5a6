/* The hot loop for CPUs with AVX2 and BMI2. */
#include <stdint.h>

#ifdef __x86_64__
#include <immintrin.h>

#define SCAN_FUNCTION memo_scan_avx2
#define SCAN_TARGET __attribute__((target("avx2,bmi,bmi2,popcnt")))

SCAN_TARGET static inline __m256i load(const uint8_t *bytes)
{
    return _mm256_loadu_si256((const __m256i_u *)bytes);
}

SCAN_TARGET static inline uint32_t mask_different(const uint8_t *a, const uint8_t *b)
{
    return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(load(a), load(b)));
}

SCAN_TARGET static inline uint32_t mask_equal(const uint8_t *bytes, uint8_t value)
{
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_cmpeq_epi8(load(bytes), _mm256_set1_epi8((char)value)));
}

SCAN_TARGET static inline uint32_t mask_odd(const uint8_t *bytes)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(load(bytes), 7));
}

#include "libdecode/coverage/scan_loop.h"
#endif
