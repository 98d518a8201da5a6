/* The loops in plain C. */
#include "libdecode/coverage/loops.h"
#include "libdecode/coverage/slot_lists.h"

static inline uint32_t mask_different(const uint8_t *a, const uint8_t *b)
{
    uint32_t mask = 0;

    for (int i = 0; i < 32; i++)
        mask |= (uint32_t)(a[i] != b[i]) << i;
    return mask;
}

static inline uint64_t mask_different_64(const uint8_t *a, const uint8_t *b)
{
    return mask_different(a, b) | (uint64_t)mask_different(a + 32, b + 32) << 32;
}

static inline uint32_t mask_equal(const uint8_t *bytes, uint8_t value)
{
    uint32_t mask = 0;

    for (int i = 0; i < 32; i++)
        mask |= (uint32_t)(bytes[i] == value) << i;
    return mask;
}

static inline uint32_t mask_odd(const uint8_t *bytes)
{
    uint32_t mask = 0;

    for (int i = 0; i < 32; i++)
        mask |= (bytes[i] & 1U) << i;
    return mask;
}

static inline size_t list_group(const uint32_t *values, uint32_t first, uint32_t *list)
{
    size_t listed = 0;

    for (uint32_t i = 0; i < GROUP_SIZE; i++) {
        list[listed] = first + i;
        listed += values[i] != 0;
    }
    return listed;
}

static inline void scale_piece(const uint32_t *entries, uint32_t factor, uint32_t *scaled)
{
    for (size_t i = 0; i < SLOT_LIST_PIECE; i++) {
        uint64_t count = (uint64_t)(entries[i] & UINT8_MAX) * factor;
        scaled[i] =
            (entries[i] & ~(uint32_t)UINT8_MAX) | (count < UINT8_MAX ? (uint32_t)count : UINT8_MAX);
    }
}

#define LOOP_TARGET
#include "libdecode/coverage/loop_bodies.h"

const struct loops loops_scalar = {scan_bytes, NULL, list_nonzero, add_slot_lists};
