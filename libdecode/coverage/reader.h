/* Gives a stream's bytes to the engine one packet at a time, and goes on after any fault.
 * This is the reference path: the memo only remembers what it did. */
#ifndef LIBDECODE_COVERAGE_READER_H
#define LIBDECODE_COVERAGE_READER_H

#include "libdecode/flow/walk.h"
#include "ptedge/coverage.h"

enum reader_sync {
    SYNC_ASSUMED, /* the first byte is taken for the start of a packet, until proved wrong */
    SYNC_SEEKING, /* looking for a PSB */
    SYNC_KNOWN,
};

/* Where a stream is in its bytes and packets. All zero is the start of one. */
struct reader_position {
    struct event_builder builder;
    uint64_t offset;  /* of the first byte that is not yet decoded */
    uint64_t pattern; /* how many bytes of a PSB's pattern came last, unless SYNC_KNOWN */
    enum reader_sync sync;
    uint8_t partial[PTEDGE_PACKET_MAX_SIZE]; /* a packet that the last piece cut short */
    size_t partial_size;
};

struct reader {
    struct reader_position position;
    struct walk walk;
    struct ptedge_config config;
    struct ptedge_summary summary;
};

/* Decodes at least `wanted` of the `size` bytes, up to the end of a packet, and returns how many.
 */
size_t reader_read(struct reader *reader, const uint8_t *bytes, size_t size, size_t wanted);

/* Whether the engine's two state structs and the return stack are all that later packets depend on.
 */
static inline bool reader_at_rest(const struct reader *reader)
{
    const struct reader_position *position = &reader->position;
    enum walk_phase phase = reader->walk.state.phase;

    return position->sync == SYNC_KNOWN && !position->partial_size &&
           events_at_rest(&position->builder) && !position->builder.state.item_bytes &&
           phase != WALK_LOST && phase != WALK_ADRIFT;
}

/* Grows with each thing that the summary reports, and that the memo therefore leaves to the engine.
 */
static inline uint64_t reader_incidents(const struct reader *reader)
{
    return reader->summary.errors + reader->summary.overflows + reader->summary.lost_bytes;
}

/* Ends the flow where the packets leave it; later bytes are skipped up to a PSB. */
void reader_break(struct reader *reader);

#endif
