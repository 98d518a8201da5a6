/* What loops_avx2.c and loops_avx512.c share. Each first defines LOOP_TARGET. */
#include <immintrin.h>
#include <stdint.h>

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
