/* Part of loop_bodies.h. */
#include "libdecode/coverage/strip.h"

#include <string.h>

LOOP_INLINE uint8_t *copy_kept(const struct strip *strip, const uint8_t *in, uint64_t kept,
                               uint8_t *out)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < 64; i += 8) {
        uint8_t bits = (uint8_t)(kept >> i);
        pick_eight(in + i, strip->picks[bits], out);
        out += __builtin_popcount(bits);
    }
    return out;
}

/* Takes 64 bytes a round. Padding and short TNT packets are told by their value, so only the other
 * packets are looked at one by one. */
LOOP_TARGET static void strip_bytes(struct strip *strip, const uint8_t *stop)
{
    const uint8_t *in = strip->in;
    uint8_t *out = strip->out;
    uint64_t timing = 0;
    size_t carried = 0; /* bytes of the last packet that lie in the next round */
    struct strip_rule rule = {0};

    for (; in < stop; in += 64) {
        __builtin_prefetch(in + TRACE_PREFETCH_DISTANCE);
        uint64_t inside = low_bits(carried), dropped = rule.is_timing ? inside : 0;
        uint64_t starts =
            ~inside & join_masks(mask_odd(in) | mask_equal(in, OPCODE_ESCAPE),
                                 mask_odd(in + 32) | mask_equal(in + 32, OPCODE_ESCAPE));
        uint64_t pads = join_masks(mask_equal(in, 0), mask_equal(in + 32, 0));
        size_t end = 0;
        while (starts) {
            size_t start = (size_t)__builtin_ctzll(starts);
            rule = strip->rules[in[start]];
            if (!rule.size && !(rule = strip_rule_of(in + start, strip->errata)).size) {
                dropped |= pads & ~inside;
                out = copy_kept(strip, in, ~dropped & ((UINT64_C(1) << start) - 1), out);
                strip_stop(strip, in + start, out, timing);
                return;
            }
            uint64_t packet = (uint64_t)rule.bits << start;
            starts &= ~packet;
            inside |= packet;
            dropped |= packet & -(uint64_t)rule.is_timing;
            end = start + rule.size;
        }
        out = copy_kept(strip, in, ~(dropped | (pads & ~inside)), out);
        carried = end > 64 ? end - 64 : 0;
        timing |= dropped;
    }
    memcpy(out, in, PTEDGE_PACKET_MAX_SIZE);
    strip_stop(strip, in + carried, out + (rule.is_timing ? 0 : carried), timing);
}
