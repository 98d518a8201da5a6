/* Bytes to one packet. */
#ifndef LIBDECODE_PACKET_PARSE_H
#define LIBDECODE_PACKET_PARSE_H

#include "libdecode/tools.h"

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

#endif
