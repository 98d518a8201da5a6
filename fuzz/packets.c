/* Any bytes as packets. What is read can be written, and reads the same again. */
#include "fuzz/target.h"
#include "libdecode/packet/clock.h"
#include "libdecode/packet/parse.h"

#include <string.h>

#define PAYLOAD_OFFSET offsetof(struct ptedge_packet, value)

static void check_round_trip(const struct ptedge_packet *packet, const uint8_t *bytes, size_t size)
{
    uint8_t item_bytes = packet->type == PTEDGE_PACKET_BIP ? packet->bip.bytes : 0;
    struct ptedge_packet again;

    memset(&again, 0, sizeof again);
    REQUIRE(packet_parse(bytes, size, 0, &item_bytes, &again) == PTEDGE_OK);
    REQUIRE(again.type == packet->type && again.size == size);
    /* An OVF has no fields, but under SKD007 it starts out as a CYC. */
    REQUIRE(packet->type == PTEDGE_PACKET_OVF ||
            memcmp((const uint8_t *)&again + PAYLOAD_OFFSET,
                   (const uint8_t *)packet + PAYLOAD_OFFSET, sizeof again - PAYLOAD_OFFSET) == 0);

    uint8_t *cut = memcpy(malloc(size), bytes, size);
    item_bytes = packet->type == PTEDGE_PACKET_BIP ? packet->bip.bytes : 0;
    REQUIRE(size == 1 || packet_parse(memmove(cut + 1, cut, size - 1), size - 1, 0, &item_bytes,
                                      &again) == PTEDGE_END);
    free(cut);
}

static void check_packet(const struct ptedge_packet *packet)
{
    uint8_t bytes[PTEDGE_PACKET_MAX_SIZE];
    size_t size = ptedge_packet_encode(packet, bytes);
    bool is_empty_tnt = packet->type == PTEDGE_PACKET_TNT64 && !packet->tnt.count;

    if (packet->type == PTEDGE_PACKET_INVALID || is_empty_tnt)
        return;
    REQUIRE(size && size <= packet->size);
    check_round_trip(packet, bytes, size);
}

/* A value that does not fit its packet must be refused, not cut short. */
static void check_value(const uint8_t *data, size_t size)
{
    static const enum ptedge_packet_type types[] = {
        PTEDGE_PACKET_VMCS, PTEDGE_PACKET_CBR, PTEDGE_PACKET_TSC, PTEDGE_PACKET_MTC,
        PTEDGE_PACKET_CYC,  PTEDGE_PACKET_MNT, PTEDGE_PACKET_PIP, PTEDGE_PACKET_TMA};
    struct ptedge_packet packet;
    uint8_t bytes[PTEDGE_PACKET_MAX_SIZE];

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        size_t width = types[i] == PTEDGE_PACKET_TMA ? sizeof packet.tma : sizeof packet.value;
        memset(&packet, 0, sizeof packet);
        packet.type = types[i];
        memcpy(&packet.value, data, size < width ? size : width);
        size_t encoded = ptedge_packet_encode(&packet, bytes);
        if (encoded)
            check_round_trip(&packet, bytes, encoded);
    }
}

static void read_forward(const uint8_t *trace, size_t size, const struct ptedge_config *config)
{
    ptedge_packets *packets = ptedge_packets_new(trace, size, config);
    struct trace_clock clock = {0};
    struct ptedge_packet packet;
    enum ptedge_status status;

    REQUIRE(ptedge_packets_next(packets, &packet) == PTEDGE_ERROR_NO_SYNC);
    REQUIRE(ptedge_packets_seek(packets, 0) == PTEDGE_OK);
    for (size_t syncs = 0;; syncs++) {
        while ((status = ptedge_packets_next(packets, memset(&packet, 0, sizeof packet))) ==
               PTEDGE_OK) {
            REQUIRE(packet.size && ptedge_packets_offset(packets) <= size);
            check_packet(&packet);
            clock_update(&clock, config, &packet);
        }
        REQUIRE(ptedge_packets_next(packets, &packet) == status && *ptedge_status_text(status));
        if (ptedge_packets_sync(packets, PTEDGE_SYNC_FORWARD, 0) != PTEDGE_OK)
            break;
        REQUIRE(syncs < size);
    }
    ptedge_packets_free(packets);
}

static void sync_backward(const uint8_t *trace, size_t size, const struct ptedge_config *config)
{
    ptedge_packets *packets = ptedge_packets_new(trace, size, config);
    struct ptedge_packet packet;

    for (uint64_t last = size;
         ptedge_packets_sync(packets, PTEDGE_SYNC_BACKWARD, 0) == PTEDGE_OK;) {
        uint64_t psb = ptedge_packets_sync_offset(packets);
        REQUIRE(psb < last);
        REQUIRE(ptedge_packets_next(packets, &packet) == PTEDGE_OK &&
                packet.type == PTEDGE_PACKET_PSB);
        REQUIRE(ptedge_packets_sync(packets, PTEDGE_SYNC_AT, psb + 1) != PTEDGE_OK);
        REQUIRE(ptedge_packets_sync(packets, PTEDGE_SYNC_AT, psb) == PTEDGE_OK);
        last = psb;
    }
    ptedge_packets_free(packets);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dice input = {.bytes = data, .size = size};
    struct ptedge_config config = choose_config(&input, 0);

    check_value(input.bytes, input.size);
    read_forward(input.bytes, input.size, &config);
    sync_backward(input.bytes, input.size, &config);
    return 0;
}
