#include "fuzz/generator/stream.h"

#include "fuzz/generator/require.h"

#include <string.h>

void trace_append(struct trace *trace, const uint8_t *bytes, size_t size)
{
    REQUIRE(ARRAY_RESERVE(trace->bytes, (uint32_t)size + 1));
    memcpy(trace->bytes.items + trace->bytes.count, bytes, size);
    trace->bytes.count += (uint32_t)size;
}

static void encode(struct stream *stream, const struct ptedge_packet *packet)
{
    uint8_t bytes[PTEDGE_PACKET_MAX_SIZE];
    size_t size = ptedge_packet_encode(packet, bytes);

    REQUIRE(size);
    trace_append(&stream->trace, bytes, size);
}

static void write_timing(struct stream *stream)
{
    uint64_t cycles = dice_bits(&stream->dice) >> (40 + dice_below(&stream->dice, 24));
    uint32_t kind = dice_below(&stream->dice, 16);

    stream->time += cycles;
    if (kind < 10) {
        encode(stream, PACKET(CYC, .value = cycles));
    } else if (kind < 15) {
        encode(stream, PACKET(MTC, .value = stream->time >> 10 & 0xff));
    } else {
        encode(stream, PACKET(TSC, .value = stream->time));
        encode(stream, PACKET(TMA, .tma = {(uint16_t)(stream->time >> 7), stream->time & 0x7f}));
    }
}

static void write_packet(struct stream *stream, const struct ptedge_packet *packet)
{
    if (dice_one_in(&stream->dice, stream->timing_odds))
        write_timing(stream);
    if (dice_one_in(&stream->dice, stream->padding_odds))
        for (uint32_t i = 1 + dice_below(&stream->dice, dice_one_in(&stream->dice, 30) ? 300 : 8);
             i--;)
            encode(stream, BARE_PACKET(PAD));
    encode(stream, packet);
}

static bool form_serves(const struct stream *stream, enum ptedge_ip_form form, uint64_t ip)
{
    if (form == PTEDGE_IP_SIGNED_48)
        return ip >> 47 == 0 || ip >> 47 == 0x1ffff;
    unsigned bits = form == PTEDGE_IP_UPDATE_16 ? 16 : form == PTEDGE_IP_UPDATE_32 ? 32 : 48;
    return form == PTEDGE_IP_FULL || (stream->has_last_ip && !((ip ^ stream->last_ip) >> bits));
}

static void write_ip(struct stream *stream, enum ptedge_packet_type type, uint64_t ip)
{
    static const enum ptedge_ip_form forms[] = {PTEDGE_IP_UPDATE_16, PTEDGE_IP_UPDATE_32,
                                                PTEDGE_IP_SIGNED_48, PTEDGE_IP_UPDATE_48,
                                                PTEDGE_IP_FULL};
    size_t form = dice_one_in(&stream->dice, stream->long_form_odds)
                      ? dice_below(&stream->dice, COUNT_OF(forms))
                      : 0;

    while (!form_serves(stream, forms[form], ip))
        form++;
    write_packet(stream, &(struct ptedge_packet){.type = type, .ip = {ip, forms[form]}});
    stream->last_ip = ip;
    stream->has_last_ip = true;
}

static void flush(struct stream *stream)
{
    if (!stream->bit_count)
        return;
    bool is_long = stream->bit_count > 6 || dice_one_in(&stream->dice, stream->long_form_odds);
    write_packet(stream,
                 &(struct ptedge_packet){.type = is_long ? PTEDGE_PACKET_TNT64 : PTEDGE_PACKET_TNT8,
                                         .tnt = {stream->bits, (uint8_t)stream->bit_count}});
    for (unsigned i = 0; i < stream->deferred_count; i++)
        write_ip(stream, PTEDGE_PACKET_TIP, stream->deferred[i]);
    stream->bits = stream->bit_count = stream->deferred_count = 0;
}

void stream_packet(struct stream *stream, const struct ptedge_packet *packet)
{
    flush(stream);
    write_packet(stream, packet);
    if (packet->type == PTEDGE_PACKET_PSB || packet->type == PTEDGE_PACKET_OVF) {
        stream->last_ip = 0;
        stream->has_last_ip = packet->type == PTEDGE_PACKET_PSB;
    }
}

void stream_ip(struct stream *stream, enum ptedge_packet_type type, uint64_t ip)
{
    flush(stream);
    write_ip(stream, type, ip);
}

void stream_bit(struct stream *stream, bool taken)
{
    stream->bits = stream->bits << 1 | taken;
    if (++stream->bit_count == stream->tnt_capacity ||
        dice_one_in(&stream->dice, 4 * stream->long_form_odds))
        flush(stream);
}

void stream_deferred_tip(struct stream *stream, uint64_t ip)
{
    if (stream->bit_count && stream->deferred_count < MAX_DEFERRED)
        stream->deferred[stream->deferred_count++] = ip;
    else
        stream_ip(stream, PTEDGE_PACKET_TIP, ip);
}
