/* Bytes to one packet. */
#ifndef LIBDECODE_PACKET_PARSE_H
#define LIBDECODE_PACKET_PARSE_H

#include "ptedge/packet.h"

#define PSB_SIZE 16

/* Parses the packet at `bytes`. PTEDGE_END means that more bytes are needed; that is never so with
 * PTEDGE_PACKET_MAX_SIZE of them. The result depends on no byte past the packet's end, except
 * under SKD007, where a CYC may look at the next one. `item_bytes` is the one piece of context
 * that packets have: the size of a BIP's payload inside a BBP block, else 0. It is updated. */
enum ptedge_status packet_parse(const uint8_t *bytes, size_t size, uint32_t errata,
                                uint8_t *item_bytes, struct ptedge_packet *packet);

/* As packet_parse, for an iterator: `bytes` is all the rest of a trace. */
static inline enum ptedge_status packet_parse_rest(const uint8_t *bytes, size_t size,
                                                   const struct ptedge_config *config,
                                                   uint8_t *item_bytes,
                                                   struct ptedge_packet *packet)
{
    /* No OVF fits behind a CYC in the trace's last two bytes. */
    enum ptedge_status status =
        packet_parse(bytes, size, size > 2 ? config->errata : 0, item_bytes, packet);

    if (status != PTEDGE_ERROR_OPCODE || !config->unknown_packet)
        return status;
    size_t known_size = config->unknown_packet(config->context, bytes, size);
    if (!known_size || known_size > size || known_size > UINT8_MAX)
        return status;
    *packet = (struct ptedge_packet){.type = PTEDGE_PACKET_INVALID, .size = (uint8_t)known_size};
    return PTEDGE_OK;
}

/* The offset of the first whole PSB in `bytes`, or `size` if there is none. In a longer run of the
 * PSB pattern, whose start may be another packet's payload, the PSB is the last 16 bytes. */
size_t packet_find_psb(const uint8_t *bytes, size_t size);

/* The address that an IP packet stands for, given the one before it. */
static inline uint64_t packet_expand_ip(const struct ptedge_packet *packet, uint64_t last_ip)
{
    uint64_t bits = packet->ip.bits;

    switch (packet->ip.form) {
    case PTEDGE_IP_UPDATE_16:
        return (last_ip & ~UINT64_C(0xffff)) | bits;
    case PTEDGE_IP_UPDATE_32:
        return (last_ip & ~UINT64_C(0xffffffff)) | bits;
    case PTEDGE_IP_UPDATE_48:
        return (last_ip & UINT64_C(0xffff) << 48) | bits;
    case PTEDGE_IP_SIGNED_48:
        return bits >> 47 ? bits | UINT64_C(0xffff) << 48 : bits;
    case PTEDGE_IP_FULL:
        return bits;
    case PTEDGE_IP_SUPPRESSED:
        break;
    }
    return last_ip;
}

#endif
