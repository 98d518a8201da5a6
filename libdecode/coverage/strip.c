#include "libdecode/coverage/strip.h"

#include "libdecode/coverage/reader.h"
#include "libdecode/packet/parse.h"

#include <string.h>

struct strip_rule strip_rule_of(const uint8_t *bytes, uint32_t errata)
{
    struct ptedge_packet packet;
    uint8_t item_bytes = 0;

    if (packet_parse(bytes, PTEDGE_PACKET_MAX_SIZE, errata, &item_bytes, &packet) != PTEDGE_OK ||
        item_bytes)
        return (struct strip_rule){0};
    return (struct strip_rule){(uint16_t)((1U << packet.size) - 1), packet.size,
                               packet_is_timing(packet.type)};
}

struct strip *strip_new(uint32_t errata)
{
    struct strip *strip = calloc(1, sizeof *strip);
    uint8_t zeros[PTEDGE_PACKET_MAX_SIZE] = {0}, ones[PTEDGE_PACKET_MAX_SIZE];

    if (!strip)
        return NULL;
    strip->errata = errata;
    memset(ones, 0xff, sizeof ones);
    /* The parser has the rules: ask it which first bytes give one size whatever follows. */
    for (size_t first = 0; first < 256; first++) {
        zeros[0] = ones[0] = (uint8_t)first;
        struct strip_rule rule = strip_rule_of(zeros, errata);
        if (rule.size == strip_rule_of(ones, errata).size)
            strip->rules[first] = rule;
        for (uint8_t bit = 0, count = 0; bit < 8; bit++)
            if (first >> bit & 1)
                strip->picks[first][count++] = bit;
    }
    return strip;
}

size_t strip_origin(const uint8_t *bytes, size_t offset, uint32_t errata)
{
    size_t origin = 0;

    for (size_t copied = 0;;) {
        struct strip_rule rule = strip_rule_of(bytes + origin, errata);
        copied += rule.is_timing || !bytes[origin] ? 0 : rule.size;
        if (!rule.size || copied > offset)
            return origin;
        origin += rule.size;
    }
}
