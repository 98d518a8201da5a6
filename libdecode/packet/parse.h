/* Bytes to one packet. */
#ifndef LIBDECODE_PACKET_PARSE_H
#define LIBDECODE_PACKET_PARSE_H

#include "libdecode/tools.h"

#include <endian.h>
#include <string.h>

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

static inline uint64_t packet_read_word(const uint8_t *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

/* As packet_expand_ip, from the bytes of a valid IP packet, of which nine are read. */
static inline uint64_t packet_expand_bytes(const uint8_t *bytes, uint64_t last_ip)
{
    static const uint64_t masks[8] = {0, 0xffff,    0xffffffff, UINT64_MAX, 0xffffffffffff,
                                      0, UINT64_MAX};
    uint64_t bits = packet_read_word(bytes + 1), mask = masks[*bytes >> 5];

    bits = *bytes >> 5 == PTEDGE_IP_SIGNED_48 ? (uint64_t)((int64_t)(bits << 16) >> 16) : bits;
    return (last_ip & ~mask) | (bits & mask);
}

#endif
