#include "harness/hardware/elision.h"

#include "libdecode/tools.h"

#include <string.h>

static void note_ip(struct elision *elision, const struct ptedge_packet *packet)
{
    static const unsigned bits_of[] = {[PTEDGE_IP_UPDATE_16] = 16,
                                       [PTEDGE_IP_UPDATE_32] = 32,
                                       [PTEDGE_IP_UPDATE_48] = 48,
                                       [PTEDGE_IP_SIGNED_48] = 64,
                                       [PTEDGE_IP_FULL] = 64};
    elision->last_ip = packet_expand_ip(packet, elision->last_ip);
    if (bits_of[packet->ip.form] > elision->ip_bits)
        elision->ip_bits = bits_of[packet->ip.form];
}

static void note_packet(struct elision *elision, const struct ptedge_packet *packet)
{
    switch (packet->type) {
    case PTEDGE_PACKET_TIP:
    case PTEDGE_PACKET_TIP_PGE:
    case PTEDGE_PACKET_TIP_PGD:
    case PTEDGE_PACKET_FUP:
        note_ip(elision, packet);
        break;
    case PTEDGE_PACKET_PSB:
    case PTEDGE_PACKET_OVF:
        elision->last_ip = 0;
        elision->ip_bits = 64;
        break;
    case PTEDGE_PACKET_MODE_EXEC:
        elision->mode = *packet;
        break;
    default:
        break;
    }
}

/* Returns how many bytes the whole packets take, or SIZE_MAX for one that is invalid. */
static size_t note_packets(struct elision *elision, const uint8_t *bytes, size_t size)
{
    size_t used = 0;
    uint8_t item_bytes = 0;
    while (used < size) {
        struct ptedge_packet packet;
        enum ptedge_status status =
            packet_parse(bytes + used, size - used, 0, &item_bytes, &packet);
        if (status != PTEDGE_OK)
            return status == PTEDGE_END ? used : SIZE_MAX;
        note_packet(elision, &packet);
        used += packet.size;
    }
    return used;
}

bool elision_add(struct elision *elision, const uint8_t *bytes, size_t size)
{
    for (; size && elision->unparsed_size; bytes++, size--) {
        elision->unparsed[elision->unparsed_size++] = *bytes;
        size_t used = note_packets(elision, elision->unparsed, elision->unparsed_size);
        if (used)
            elision->unparsed_size = 0;
        if (used == SIZE_MAX)
            return false;
    }
    size_t used = note_packets(elision, bytes, size);
    if (used == SIZE_MAX)
        return false;
    memcpy(elision->unparsed + elision->unparsed_size, bytes + used, size - used);
    elision->unparsed_size += size - used;
    return true;
}

static size_t write_ip(const struct elision *elision, enum ptedge_packet_type type, unsigned bits,
                       uint8_t *out)
{
    static const enum ptedge_ip_form forms[] = {PTEDGE_IP_SUPPRESSED, PTEDGE_IP_UPDATE_16,
                                                PTEDGE_IP_UPDATE_32, PTEDGE_IP_UPDATE_48,
                                                PTEDGE_IP_FULL};
    struct ptedge_packet packet = {.type = type, .ip = {elision->last_ip, forms[bits / 16]}};
    return ptedge_packet_encode(&packet, out);
}

/* Tracing starts at the last address, and is interrupted there at once. */
size_t elision_finish(struct elision *elision, uint8_t stand_in[ELISION_STAND_IN_SIZE])
{
    if (!elision->ip_bits)
        return 0;
    size_t size = 0;
    if (elision->mode.type == PTEDGE_PACKET_MODE_EXEC)
        size += ptedge_packet_encode(&elision->mode, stand_in);
    size += write_ip(elision, PTEDGE_PACKET_TIP_PGE, elision->ip_bits, stand_in + size);
    size += write_ip(elision, PTEDGE_PACKET_FUP, 16, stand_in + size);
    size += write_ip(elision, PTEDGE_PACKET_TIP_PGD, 0, stand_in + size);
    *elision = (struct elision){0};
    return size;
}
