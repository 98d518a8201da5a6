#include "harness/hardware/cut.h"

#include "libdecode/tools.h"

#include <string.h>

static void note_ip(struct cut *cut, const struct ptedge_packet *packet)
{
    static const unsigned bits_of[] = {[PTEDGE_IP_UPDATE_16] = 16,
                                       [PTEDGE_IP_UPDATE_32] = 32,
                                       [PTEDGE_IP_UPDATE_48] = 48,
                                       [PTEDGE_IP_SIGNED_48] = 64,
                                       [PTEDGE_IP_FULL] = 64};
    cut->last_ip = packet_expand_ip(packet, cut->last_ip);
    if (bits_of[packet->ip.form] > cut->ip_bits)
        cut->ip_bits = bits_of[packet->ip.form];
}

static void note_packet(struct cut *cut, const struct ptedge_packet *packet)
{
    switch (packet->type) {
    case PTEDGE_PACKET_TIP:
    case PTEDGE_PACKET_TIP_PGE:
    case PTEDGE_PACKET_TIP_PGD:
    case PTEDGE_PACKET_FUP:
        note_ip(cut, packet);
        break;
    case PTEDGE_PACKET_PSB:
    case PTEDGE_PACKET_OVF:
        cut->last_ip = 0;
        cut->ip_bits = 64;
        break;
    case PTEDGE_PACKET_MODE_EXEC:
        cut->mode = *packet;
        break;
    default:
        break;
    }
}

/* Returns how many bytes the whole packets take, or SIZE_MAX for one that is invalid. */
static size_t note_packets(struct cut *cut, const uint8_t *bytes, size_t size)
{
    size_t used = 0;
    uint8_t item_bytes = 0;
    while (used < size) {
        struct ptedge_packet packet;
        enum ptedge_status status =
            packet_parse(bytes + used, size - used, 0, &item_bytes, &packet);
        if (status != PTEDGE_OK)
            return status == PTEDGE_END ? used : SIZE_MAX;
        note_packet(cut, &packet);
        used += packet.size;
    }
    return used;
}

bool cut_add(struct cut *cut, const uint8_t *bytes, size_t size)
{
    for (; size && cut->unparsed_size; bytes++, size--) {
        cut->unparsed[cut->unparsed_size++] = *bytes;
        size_t used = note_packets(cut, cut->unparsed, cut->unparsed_size);
        if (used)
            cut->unparsed_size = 0;
        if (used == SIZE_MAX)
            return false;
    }
    size_t used = note_packets(cut, bytes, size);
    if (used == SIZE_MAX)
        return false;
    memcpy(cut->unparsed + cut->unparsed_size, bytes + used, size - used);
    cut->unparsed_size += size - used;
    return true;
}

static size_t write_ip(const struct cut *cut, enum ptedge_packet_type type, unsigned bits,
                       uint8_t *out)
{
    static const enum ptedge_ip_form forms[] = {PTEDGE_IP_SUPPRESSED, PTEDGE_IP_UPDATE_16,
                                                PTEDGE_IP_UPDATE_32, PTEDGE_IP_UPDATE_48,
                                                PTEDGE_IP_FULL};
    struct ptedge_packet packet = {.type = type, .ip = {cut->last_ip, forms[bits / 16]}};
    return ptedge_packet_encode(&packet, out);
}

/* Tracing starts at the last address, and is interrupted there at once. */
size_t cut_finish(struct cut *cut, uint8_t stand_in[CUT_STAND_IN_SIZE])
{
    if (!cut->ip_bits)
        return 0;
    size_t size = 0;
    if (cut->mode.type == PTEDGE_PACKET_MODE_EXEC)
        size += ptedge_packet_encode(&cut->mode, stand_in);
    size += write_ip(cut, PTEDGE_PACKET_TIP_PGE, cut->ip_bits, stand_in + size);
    size += write_ip(cut, PTEDGE_PACKET_FUP, 16, stand_in + size);
    size += write_ip(cut, PTEDGE_PACKET_TIP_PGD, 0, stand_in + size);
    *cut = (struct cut){0};
    return size;
}
