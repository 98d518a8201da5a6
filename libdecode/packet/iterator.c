#include "libdecode/packet/sync.h"

#include <stdlib.h>

struct ptedge_packets {
    const uint8_t *trace;
    size_t size, offset, sync_offset;
    struct ptedge_config config;
    uint8_t item_bytes;
    bool placed, synced;
};

ptedge_packets *ptedge_packets_new(const void *trace, size_t size,
                                   const struct ptedge_config *config)
{
    ptedge_packets *packets = malloc(sizeof *packets);

    if (!packets)
        return NULL;
    *packets = (ptedge_packets){.trace = trace, .size = size};
    if (config)
        packets->config = *config;
    return packets;
}

void ptedge_packets_free(ptedge_packets *packets)
{
    free(packets);
}

enum ptedge_status ptedge_packets_seek(ptedge_packets *packets, uint64_t offset)
{
    if (offset > packets->size)
        return PTEDGE_END;
    packets->offset = packets->sync_offset = offset;
    packets->item_bytes = 0;
    packets->placed = true;
    packets->synced = sync_check(packets->trace, packets->size, offset) == PTEDGE_OK;
    return PTEDGE_OK;
}

enum ptedge_status ptedge_packets_sync(ptedge_packets *packets, enum ptedge_sync how,
                                       uint64_t offset)
{
    enum ptedge_status status = PTEDGE_ERROR_ARGUMENT;
    size_t psb = offset, here = packets->offset;

    if (how == PTEDGE_SYNC_FORWARD) {
        /* A packet that was cut short may have swallowed the start of a PSB. */
        size_t from = here - packets->sync_offset >= PSB_SIZE
                          ? here - (PSB_SIZE - 1)
                          : packets->sync_offset + packets->synced;
        status = sync_forward(packets->trace, packets->size, from, &psb);
    } else if (how == PTEDGE_SYNC_BACKWARD) {
        status = sync_backward(packets->trace, packets->size,
                               packets->placed ? here : packets->size, &psb);
    } else if (how == PTEDGE_SYNC_AT) {
        status = sync_check(packets->trace, packets->size, offset);
    }
    return status == PTEDGE_OK ? ptedge_packets_seek(packets, psb) : status;
}

enum ptedge_status ptedge_packets_next(ptedge_packets *packets, struct ptedge_packet *packet)
{
    if (!packets->placed)
        return PTEDGE_ERROR_NO_SYNC;
    size_t left = packets->size - packets->offset;
    if (!left)
        return PTEDGE_END;

    enum ptedge_status status = packet_parse_rest(packets->trace + packets->offset, left,
                                                  &packets->config, &packets->item_bytes, packet);
    if (status == PTEDGE_OK)
        packets->offset += packet->size;
    return status;
}

uint64_t ptedge_packets_offset(const ptedge_packets *packets)
{
    return packets->offset;
}

uint64_t ptedge_packets_sync_offset(const ptedge_packets *packets)
{
    return packets->sync_offset;
}
