/* Part of loop_bodies.h. */
#include "libdecode/coverage/strip.h"

#include <string.h>

LOOP_TARGET static void strip_bytes(struct strip *strip, const uint8_t *stop)
{
    const uint8_t *in = strip->in;
    uint8_t *out = strip->out;
    unsigned met_timing = 0;

    /* Each round takes the padding, the TNT bytes after it, and one more packet. */
    while (in < stop) {
        __builtin_prefetch(in + TRACE_PREFETCH_DISTANCE);
        uint32_t pads = mask_equal(in, 0);
        size_t first = first_bit(~pads);
        size_t other =
            first_bit((mask_odd(in) | mask_equal(in, EXTENDED_OPCODE) | pads) & ~low_bits(first));
        memcpy(out, in + first, 32);
        out += other - first;
        in += other;

        struct strip_rule rule = strip->rules[*in];
        if (!rule.size && !(rule = strip_rule_of(in, strip->errata)).size)
            break;
        memcpy(out, in, PTEDGE_PACKET_MAX_SIZE);
        out += rule.kept;
        in += rule.size;
        met_timing |= rule.is_timing;
    }
    strip->bytes_since_timing =
        met_timing ? 0 : strip->bytes_since_timing + (size_t)(in - strip->in);
    strip->in = in;
    strip->out = out;
}
