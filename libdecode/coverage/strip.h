/* Timing packets fall anywhere and make every stretch of bytes unique, and padding moves with them.
 * The flow depends on neither, so the memo is given a copy without them. */
#ifndef LIBDECODE_COVERAGE_STRIP_H
#define LIBDECODE_COVERAGE_STRIP_H

#include "libdecode/coverage/loops.h"

#include <stdbool.h>

#define STRIP_MAX_SIZE 16384

struct strip {
    const uint8_t *in;
    uint8_t *out;
    uint64_t bytes_since_timing, dropped_bytes;
    uint32_t errata;
    /* By a packet's first byte. The size is 0 where that byte does not settle it. */
    struct strip_rule {
        uint16_t bits; /* one for each byte */
        uint8_t size;
        bool is_timing;
    } rules[256];
    uint8_t picks[256][8]; /* the numbers of the bits that are set in a byte */
    uint8_t copy[STRIP_MAX_SIZE + 2 * LOOP_LOOKAHEAD];
};

/* NULL if out of memory. */
struct strip *strip_new(uint32_t errata);

static inline void strip_stop(struct strip *strip, const uint8_t *in, uint8_t *out, bool met_timing)
{
    strip->bytes_since_timing =
        met_timing ? 0 : strip->bytes_since_timing + (size_t)(in - strip->in);
    strip->in = in;
    strip->out = out;
}

/* The rule for the packet at `bytes`. Its size is 0 if only the reader can deal with it. */
struct strip_rule strip_rule_of(const uint8_t *bytes, uint32_t errata);

/* Where in `bytes` the packet lies that was copied to `offset`. */
size_t strip_origin(const uint8_t *bytes, size_t offset, uint32_t errata);

#endif
