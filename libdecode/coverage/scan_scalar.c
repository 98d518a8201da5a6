/* The hot loop in plain C. */
#include <stdint.h>

static inline uint32_t mask_different(const uint8_t *a, const uint8_t *b)
{
    uint32_t mask = 0;

    for (int i = 0; i < 32; i++)
        mask |= (uint32_t)(a[i] != b[i]) << i;
    return mask;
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

#define SCAN_FUNCTION memo_scan_scalar
#define SCAN_TARGET
#include "libdecode/coverage/scan_loop.h"
