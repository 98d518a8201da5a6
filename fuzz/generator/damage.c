#include "fuzz/generator/damage.h"

#include <string.h>

enum harm {
    FLIP_BIT,
    OVERWRITE,
    ZERO,
    DROP,
    INSERT,
    INSERT_PACKET,
    REPEAT,
    HARMS,
};

static size_t lesser(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void replace(struct trace *trace, size_t at, size_t removed, const uint8_t *bytes,
                    size_t size)
{
    struct trace result = {0};
    size_t rest = lesser(at + removed, trace->bytes.count);

    trace_append(&result, trace->bytes.items, at);
    trace_append(&result, bytes, size);
    trace_append(&result, trace->bytes.items + rest, trace->bytes.count - rest);
    ARRAY_FREE(trace->bytes);
    *trace = result;
}

size_t damage(struct trace *trace, struct dice *dice)
{
    /* A PSB, whole and not; OVF, PSBEND, TraceStop, TIP.PGD, a FUP, a mode, an abort, a BBP */
    static const char *const packets[] = {
        "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82",
        "\x02\x82\x02\x82\x02",
        "\x02\xf3",
        "\x02\x23",
        "\x02\x83",
        "\x01",
        "\x1d",
        "\x99\x02",
        "\x99\x22",
        "\x02\x63\x01"};
    size_t count = trace->bytes.count, at = dice_below(dice, count);
    size_t size = 1 + dice_below(dice, dice_one_in(dice, 4) ? MAX_DAMAGE_SIZE : 4);
    enum harm harm = dice_below(dice, HARMS);
    uint8_t bytes[MAX_DAMAGE_SIZE] = {0};

    if (harm == FLIP_BIT) {
        trace->bytes.items[at] ^= (uint8_t)(1 << dice_below(dice, 8));
    } else if (harm == DROP) {
        replace(trace, at, lesser(size, count - 1), bytes, 0);
    } else if (harm == INSERT_PACKET) {
        const char *packet = DICE_PICK(dice, packets);
        replace(trace, at, 0, (const uint8_t *)packet, strlen(packet));
    } else if (harm == REPEAT) {
        size_t from = dice_below(dice, count);
        replace(trace, at, 0, trace->bytes.items + from, lesser(size, count - from));
    } else {
        for (size_t i = 0; harm != ZERO && i < size; i++)
            bytes[i] = (uint8_t)dice_below(dice, 256);
        replace(trace, at, harm == INSERT ? 0 : size, bytes, size);
    }
    return at;
}
