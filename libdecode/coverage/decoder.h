/* The parts of a coverage decoder. */
#ifndef LIBDECODE_COVERAGE_DECODER_H
#define LIBDECODE_COVERAGE_DECODER_H

#include "libdecode/coverage/strip.h"
#include "libdecode/coverage/tally.h"
#include "libdecode/tools.h"

/* A stream while another is decoded. It names nothing by id, so the caches may be dropped. */
struct parked_stream {
    struct reader_position position;
    struct walk_state state;
    struct context context, block_context;
    struct ptedge_location block_start;
    bool in_traced_block;
    struct returns returns;
};

#define NO_STREAM PTEDGE_MAX_STREAMS

struct ptedge_coverage {
    struct reader reader;
    struct tally tally;
    ptedge_image *image;
    size_t cache_size;
    unsigned stream;                      /* the one in the reader, or NO_STREAM */
    ARRAY(struct parked_stream *) parked; /* by stream; NULL if it has not begun */
    ARRAY(struct image_store *) stores;   /* held, as blocks and counts name their modules */
    bool out_of_memory;
    int64_t debt;            /* of the memo; see judge_memo */
    size_t paused_bytes;     /* that the engine has still to decode alone */
    uint32_t counted;        /* marks of the trail */
    size_t bytes_since_drop; /* that the strip copied whole */
    unsigned plain_slices;   /* to go before PSBs and interrupts are elided again */
    struct strip strip;
    struct huge_pool pool;
    struct memo memo;
};

/* Counts the marks of the trail that are new. */
void decoder_count_trail(ptedge_coverage *coverage);

/* Takes the stream out of the reader, and puts one in. */
void decoder_park(ptedge_coverage *coverage, struct parked_stream *stream);
void decoder_resume(ptedge_coverage *coverage, const struct parked_stream *stream);

/* Counts the stop of a stream's flow before the block that it was parked at. */
void decoder_stop(ptedge_coverage *coverage, const struct parked_stream *stream);

/* Keeps the current image's modules alive. */
void decoder_hold_store(ptedge_coverage *coverage);

/* Keeps the counts. The blocks stay too if `keeps_blocks`; otherwise no stream may be in the
 * reader. */
void decoder_drop_caches(ptedge_coverage *coverage, bool keeps_blocks);

/* Decodes a piece of the stream that is in the reader. */
void decoder_decode(ptedge_coverage *coverage, const uint8_t *bytes, size_t size);

size_t decoder_cache_bytes(const ptedge_coverage *coverage);

static inline bool decoder_failed(const ptedge_coverage *coverage)
{
    return coverage->out_of_memory || coverage->reader.walk.graph.out_of_memory;
}

#endif
