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
    bool is_timing = packet_is_timing(packet.type);
    return (struct strip_rule){.size = packet.size,
                               .kept =
                                   is_timing || packet.type == PTEDGE_PACKET_PAD ? 0 : packet.size,
                               .is_timing = is_timing};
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
    }
    return strip;
}

size_t strip_origin(const uint8_t *bytes, size_t offset, uint32_t errata)
{
    size_t origin = 0;

    for (size_t copied = 0;;) {
        struct strip_rule rule = strip_rule_of(bytes + origin, errata);
        if (!rule.size || (copied += rule.kept) > offset)
            return origin;
        origin += rule.size;
    }
}
