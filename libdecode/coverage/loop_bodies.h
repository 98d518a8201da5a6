/* A file that includes this first defines LOOPS_NAME, LOOP_TARGET and these functions:
 *
 *   mask_different, mask_equal, mask_odd   a bit for each of 32 bytes
 *   pick_eight                             copies 8 bytes, each from its place among the first 8
 *   list_eight                             list_nonzero for 8 values
 *   scale_sixteen                          splits entries of a yield into slots and scaled counts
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
#include "libdecode/coverage/strip_loop.h"
#include "libdecode/coverage/tally_loops.h"

const struct loops LOOPS_NAME = {scan_bytes, strip_bytes, count_marks, list_nonzero, add_yields};
