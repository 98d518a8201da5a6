#include "libdecode/coverage/reader.h"

#include "libdecode/packet/parse.h"

#include <string.h>

static const uint8_t psb_pattern[2] = {OPCODE_ESCAPE, ESCAPED_PSB};

static void note_error(struct reader *reader, enum ptedge_status status)
{
    /* A file may begin inside a packet, so faults before the first known boundary are expected. */
    if (reader->position.sync == SYNC_KNOWN && !reader->summary.errors++)
        reader->summary.first_error =
            (struct ptedge_error){status, reader->position.offset, reader->walk.state.ip};
    walk_lose(&reader->walk);
    /* The same damage may have led the walk to guess that returns are not compressed. */
    if (status != PTEDGE_ERROR_NO_CODE)
        reader->walk.state.no_return_compression = reader->config.no_return_compression;
}

static void follow_event(struct reader *reader, const struct flow_event *event)
{
    enum ptedge_status status = walk_event(&reader->walk, event);

    if (status == PTEDGE_OK) {
        reader->summary.overflows += event->type == EVENT_OVERFLOW;
        return;
    }
    /* A TIP whose own deferred bits failed is in the past: they leave the walk adrift. */
    note_error(reader, status);
    if (walk_event(&reader->walk, event) != PTEDGE_OK)
        walk_lose(&reader->walk);
}

static void follow_packet(struct reader *reader, const struct ptedge_packet *packet)
{
    struct event_list events;
    enum ptedge_status status =
        events_add_packet(&reader->position.builder, packet, reader->config.errata, &events);

    if (status != PTEDGE_OK)
        note_error(reader, status);
    for (unsigned i = 0; i < events.count; i++)
        follow_event(reader, &events.items[i]);
    if (reader->walk.state.phase == WALK_ADRIFT &&
        (events.count && events.items[0].type <= EVENT_TIP))
        reader->summary.lost_bytes += packet->size;
}

static uint64_t extend_pattern(uint64_t pattern, uint8_t byte)
{
    return byte == psb_pattern[pattern % 2] ? pattern + 1 : byte == psb_pattern[0];
}

/* Skips to the end of the next PSB. Only the byte after a stretch of its pattern tells where that
 * is, as the stretch may begin in another packet's payload. */
static size_t seek(struct reader *reader, const uint8_t *bytes, size_t size)
{
    struct reader_position *position = &reader->position;
    size_t used = 0;

    while (used < size &&
           (position->pattern < PSB_SIZE || bytes[used] == psb_pattern[position->pattern % 2]))
        position->pattern = extend_pattern(position->pattern, bytes[used++]);
    position->offset += used;
    reader->summary.lost_bytes += used;
    if (used == size)
        return used;

    /* An odd byte at the end of the stretch opens the next packet. */
    position->partial[0] = psb_pattern[0];
    position->partial_size = position->pattern % 2;
    position->offset -= position->partial_size;
    uint64_t found = PSB_SIZE + position->partial_size;
    reader->summary.lost_bytes -=
        found < reader->summary.lost_bytes ? found : reader->summary.lost_bytes;
    position->sync = SYNC_KNOWN;
    position->builder = (struct event_builder){.state.mode = position->builder.state.mode};
    follow_packet(reader, &(struct ptedge_packet){.type = PTEDGE_PACKET_PSB, .size = PSB_SIZE});
    return used;
}

/* A PSB proves the boundaries, and so does an address that has code. Until then a false packet may
 * swallow the start of a PSB, so the search for one runs alongside. */
static void check_assumption(struct reader *reader, const uint8_t *bytes,
                             const struct ptedge_packet *packet)
{
    struct reader_position *position = &reader->position;

    for (size_t i = 0; i < packet->size; i++)
        position->pattern = extend_pattern(position->pattern, bytes[i]);
    if (packet->type == PTEDGE_PACKET_PSB || reader->walk.state.block)
        position->sync = SYNC_KNOWN;
}

/* Decodes one packet. Returns PTEDGE_END if it is cut short, or an error if the sync is lost. */
static inline enum ptedge_status read_packet(struct reader *reader, const uint8_t *bytes,
                                             size_t size, size_t *used)
{
    struct reader_position *position = &reader->position;
    struct ptedge_packet packet;
    enum ptedge_status status = packet_parse(bytes, size, reader->config.errata,
                                             &position->builder.state.item_bytes, &packet);

    *used = 0;
    if (status == PTEDGE_OK) {
        if (packet.type != PTEDGE_PACKET_PAD && !packet_is_timing(packet.type))
            follow_packet(reader, &packet);
        if (position->sync == SYNC_ASSUMED)
            check_assumption(reader, bytes, &packet);
        position->offset += *used = packet.size;
    } else if (status != PTEDGE_END) {
        note_error(reader, status);
        if (position->sync == SYNC_KNOWN)
            position->pattern = 0;
        position->sync = SYNC_SEEKING;
        reader->walk.state.phase = WALK_ADRIFT;
    }
    return status;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level has less than a packet, and less than the last */
size_t reader_read(struct reader *reader, const uint8_t *bytes, size_t size, size_t wanted)
{
    struct reader_position *position = &reader->position;
    size_t done = 0, used;

    while (done < wanted) {
        if (position->partial_size) {
            /* Grow the packet that was cut short by a byte, and try it again. */
            uint8_t packet[PTEDGE_PACKET_MAX_SIZE];
            size_t packet_size = position->partial_size + 1;
            memcpy(packet, position->partial, position->partial_size);
            packet[packet_size - 1] = bytes[done++];
            position->partial_size = 0;
            reader_read(reader, packet, packet_size, packet_size);
        } else if (position->sync == SYNC_SEEKING) {
            done += seek(reader, bytes + done, size - done);
        } else if (!bytes[done] && position->sync == SYNC_KNOWN) {
            done++;
            position->offset++;
        } else if (read_packet(reader, bytes + done, size - done, &used) == PTEDGE_END) {
            position->partial_size = size - done;
            memcpy(position->partial, bytes + done, size - done);
            return size;
        } else {
            done += used;
        }
    }
    return done;
}

void reader_break(struct reader *reader)
{
    struct reader_position *position = &reader->position;

    walk_lose(&reader->walk);
    reader->walk.state.phase = WALK_ADRIFT;
    position->offset += position->partial_size;
    position->partial_size = position->pattern = 0;
    position->sync = SYNC_SEEKING;
}
