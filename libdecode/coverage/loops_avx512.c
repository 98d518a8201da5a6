/* The loops for CPUs with AVX-512 and its VBMI2, which can pack bytes by a mask. */
#include "libdecode/coverage/strip.h"

#ifdef __x86_64__
#define LOOP_TARGET                                                                                \
    __attribute__((target("avx512f,avx512bw,avx512vbmi,avx512vbmi2,bmi,bmi2,lzcnt,popcnt")))

#include "libdecode/coverage/masks_avx2.h"

LOOP_TARGET static inline uint64_t mask_different_64(const uint8_t *a, const uint8_t *b)
{
    return _mm512_cmpneq_epi8_mask(_mm512_loadu_si512(a), _mm512_loadu_si512(b));
}

LOOP_TARGET static inline size_t list_group(const uint32_t *values, uint32_t first, uint32_t *list)
{
    __m512i all = _mm512_loadu_si512(values);
    __mmask16 nonzero = _mm512_test_epi32_mask(all, all);
    __m512i numbers = _mm512_set1_epi32((int)first) |
                      _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);

    _mm512_storeu_si512(list, _mm512_maskz_compress_epi32(nonzero, numbers));
    return (size_t)__builtin_popcount(nonzero);
}

LOOP_TARGET static inline void scale_piece(const uint32_t *entries, uint32_t factor,
                                           uint32_t *scaled)
{
    const __m512i low = _mm512_set1_epi32(UINT8_MAX), all = _mm512_loadu_si512(entries);
    __m512i counts =
        _mm512_mullo_epi16(all & low, _mm512_min_epu32(_mm512_set1_epi32((int)factor), low));

    _mm512_storeu_si512(scaled, (all & ~low) | _mm512_min_epu32(counts, low));
}

#include "libdecode/coverage/loop_bodies.h"

typedef uint64_t lanes __attribute__((vector_size(64)));

LOOP_INLINE void classify_lane(struct strip *strip, const uint8_t *bytes, size_t lane)
{
    const uint8_t *classes = strip->classes;
    __m512i all = _mm512_loadu_si512(bytes);
    __m512i class = _mm512_permutex2var_epi8(_mm512_loadu_si512(classes), all,
                                             _mm512_loadu_si512(classes + 64));

    /* The last two quarters of the table are the same. */
    class = _mm512_mask_permutexvar_epi8(class, _mm512_movepi8_mask(all), all,
                                         _mm512_loadu_si512(classes + 128));
    strip->survey.planes[PLANE_IP][lane] = _mm512_movepi8_mask(class);
    strip->survey.planes[PLANE_4][lane] = _mm512_test_epi8_mask(class, _mm512_set1_epi8(BYTE_MTC));
    strip->survey.planes[PLANE_6][lane] =
        _mm512_test_epi8_mask(class, _mm512_set1_epi8(BYTE_DROPPED));
}

LOOP_INLINE lanes shift_lanes(lanes bits, lanes before)
{
    return (lanes)_mm512_alignr_epi64((__m512i)bits, (__m512i)before, 7);
}

LOOP_INLINE uint32_t nonzero_lanes(lanes bits)
{
    return _mm512_test_epi64_mask((__m512i)bits, (__m512i)bits);
}

LOOP_INLINE uint8_t *copy_lane(const struct strip *strip, const uint8_t *in, uint64_t kept,
                               uint8_t *out)
{
    (void)strip;
    /* The form that packs straight into memory is very slow on Zen 4. */
    _mm512_storeu_si512(out, _mm512_maskz_compress_epi8(kept, _mm512_loadu_si512(in)));
    return out + __builtin_popcountll(kept);
}

#include "libdecode/coverage/strip_loop.h"

const struct loops loops_avx512 = {scan_bytes, strip_bytes, list_nonzero, add_slot_lists};
#endif
