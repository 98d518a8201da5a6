/* A file that includes this first defines LOOP_TARGET and these functions:
 *
 *   mask_different, mask_equal, mask_odd   a bit for each of 32 bytes
 *   list_eight                             list_nonzero for 8 values
 *   scale_eight                            multiplies the counts of 8 entries of a slot list, up to
 * 255
 */
#define LOOP_INLINE static inline __attribute__((always_inline)) LOOP_TARGET

LOOP_INLINE uint32_t low_bits(size_t count)
{
    return (uint32_t)((UINT64_C(1) << count) - 1);
}

LOOP_INLINE uint64_t join_masks(uint32_t low, uint32_t high)
{
    return low | (uint64_t)high << 32;
}

/* 32 if there is none. */
LOOP_INLINE size_t first_bit(uint32_t mask)
{
    return (size_t)__builtin_ctzll(mask | UINT64_C(1) << 32);
}

#include "libdecode/coverage/scan_loop.h"
#include "libdecode/coverage/tally_loops.h"
