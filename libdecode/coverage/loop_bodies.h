/* A file that includes this first defines LOOP_TARGET and these functions:
 *
 *   mask_different, mask_equal, mask_odd   a bit for each of 32 bytes
 *   mask_different_64                      the same for 64
 *   list_group                             list_nonzero for one group
 *   scale_piece                            multiplies the counts in a piece of a slot list
 */
#define LOOP_INLINE static inline __attribute__((always_inline)) LOOP_TARGET

LOOP_INLINE uint64_t low_bits(size_t count)
{
    return (UINT64_C(1) << count) - 1;
}

/* 32 if there is none. */
LOOP_INLINE size_t first_bit(uint32_t mask)
{
    return (size_t)__builtin_ctzll(mask | UINT64_C(1) << 32);
}

#include "libdecode/coverage/scan_loop.h"
#include "libdecode/coverage/tally_loops.h"
