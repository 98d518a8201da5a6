#include "libdecode/coverage/strip.h"

#include "libdecode/packet/parse.h"

#include <string.h>

/* How far a copy may go on to end where a phrase does. */
#define MAX_OVERRUN 512

static enum byte_class class_of(uint8_t byte)
{
    static const enum byte_class by_form[8] = {BYTE_KEPT, BYTE_IP_2, BYTE_IP_4, BYTE_IP_6,
                                               BYTE_RARE, BYTE_RARE, BYTE_RARE, BYTE_RARE};

    if (byte == OPCODE_PAD || (byte & 7) == OPCODE_CYC)
        return BYTE_DROPPED;
    if (is_ip_opcode(byte) && (byte & IP_OPCODE_BITS) != OPCODE_FUP)
        return by_form[byte >> 5];
    return byte == OPCODE_MTC ? BYTE_MTC : is_short_tnt(byte) ? BYTE_KEPT : BYTE_RARE;
}

void strip_init(struct strip *strip, uint32_t errata)
{
    strip->errata = errata;
    for (size_t byte = 0; byte < 256; byte++)
        strip->classes[byte] = (uint8_t)class_of((uint8_t)byte);
    for (size_t bits = 1; bits < 256; bits++)
        strip->picks[bits] = strip->picks[bits & (bits - 1)] << 8 | (uint64_t)__builtin_ctzll(bits);
}

void strip_free(struct strip *strip)
{
    ARRAY_FREE(strip->copy);
    ARRAY_FREE(strip->checkpoints);
}

static bool is_dropped(enum ptedge_packet_type type)
{
    return type == PTEDGE_PACKET_PAD || packet_is_timing(type);
}

/* Copies a packet, or drops it. False if only the reader can deal with it. */
static bool copy_packet(struct strip *strip, struct ptedge_packet *packet)
{
    uint8_t item_bytes = 0;

    if (packet_parse(strip->in, (size_t)(strip->end - strip->in), strip->errata, &item_bytes,
                     packet) != PTEDGE_OK ||
        item_bytes || packet->type == PTEDGE_PACKET_OVF)
        return false;
    if (packet->type == PTEDGE_PACKET_PSB)
        strip->last_ip = 0;
    else if (packet->type >= PTEDGE_PACKET_TIP && packet->type <= PTEDGE_PACKET_FUP)
        strip->last_ip = packet_expand_ip(packet, strip->last_ip);
    else if (packet->type == PTEDGE_PACKET_MODE_EXEC)
        strip->mode = packet_mode(packet);
    if (!is_dropped(packet->type)) {
        strip->out = mempcpy(strip->out, strip->in, packet->size);
        strip->after_byte = packet->size == 1;
    }
    strip->in += packet->size;
    return true;
}

size_t strip_copy(struct strip *strip, const struct reader *reader, const struct loops *loops,
                  const uint8_t *bytes, size_t size, size_t wanted, bool elides)
{
    const struct event_state *state = &reader->position.builder.state;
    const uint8_t *stop = bytes + wanted;
    struct ptedge_packet packet;

    size = size < wanted + MAX_OVERRUN ? size : wanted + MAX_OVERRUN;
    strip->copy.count = strip->checkpoints.count = 0;
    if (!reader_at_rest(reader) || !ARRAY_RESERVE(strip->copy, size + LOOP_LOOKAHEAD))
        return 0;
    strip->in = strip->survey.end = bytes;
    strip->end = bytes + size;
    strip->out = strip->copy.items;
    strip->last_ip = state->last_ip;
    strip->mode = state->mode;
    strip->after_byte = false;
    /* A PSB+ that opens each run is no reason to go on stripping, and ends no match. */
    const uint8_t *elides_from = elides && state->has_last_ip ? bytes + 1 : strip->end;
    while (strip->in < strip->end) {
        /* Rare packets come in groups, and the vector loop is slow to start. */
        while (strip->in + 1 < strip->end && *strip->in == OPCODE_PAD)
            strip->in++;
        if (loops->strip && strip->in < stop && *strip->in != OPCODE_ESCAPE &&
            *strip->in != OPCODE_MODE)
            loops->strip(strip, stop);
        const uint8_t *in = strip->in;
        if (in >= elides_from && (*in == OPCODE_ESCAPE || (*in & IP_OPCODE_BITS) == OPCODE_FUP))
            elides_from = strip_elide(strip);
        if (strip->in == in && (!copy_packet(strip, &packet) ||
                                (in >= stop && (packet.type == PTEDGE_PACKET_TIP ||
                                                packet.type == PTEDGE_PACKET_TIP_PGE))))
            break;
    }
    strip->copy.count = (uint32_t)(strip->out - strip->copy.items);
    memset(strip->out, 0, LOOP_LOOKAHEAD);
    return (size_t)(strip->in - bytes);
}

size_t strip_origin(const uint8_t *bytes, size_t size, size_t offset, uint32_t errata)
{
    struct ptedge_packet packet;
    uint8_t item_bytes = 0;
    size_t origin = 0, copied = 0;

    while (packet_parse(bytes + origin, size - origin, errata, &item_bytes, &packet) == PTEDGE_OK &&
           (copied += is_dropped(packet.type) ? 0 : packet.size) <= offset)
        origin += packet.size;
    return origin;
}
