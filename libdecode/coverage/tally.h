/* Counts the trail's marks, and turns the counts into edges or map bytes only when asked. A phrase
 * that ran a thousand times is so expanded once. */
#ifndef LIBDECODE_COVERAGE_TALLY_H
#define LIBDECODE_COVERAGE_TALLY_H

#include "libdecode/coverage/edge_table.h"
#include "libdecode/coverage/memo.h"
#include "libdecode/coverage/slot_lists.h"

/* Hits by id, of which most are zero. */
struct counters {
    ARRAY(uint32_t) hits;
    ARRAY(uint32_t) groups; /* for each GROUP_SIZE ids, whether any has hits */
    bool is_dense;          /* any group may have hits, whatever `groups` says */
};

#define SPAN_BITS 11

/* A loop gives the same span again and again, and its phrases are counted once for them all. */
struct span_hits {
    struct {
        uint32_t mark, hits;
    } slots[1 << SPAN_BITS];
    uint16_t used[1 << SPAN_BITS];
    uint32_t used_count;
};

struct tally {
    struct counters phrases, links;
    uint64_t hits;                       /* of both */
    ARRAY(uint32_t) group_list, id_list; /* scratch */
    struct slot_lists slot_lists;
    struct edge_table settled;
    const struct memo *memo;
    struct span_hits spans;
};

/* These return false if out of memory. */
bool tally_count(struct tally *tally, const uint32_t *marks, size_t count);
bool tally_fill(struct tally *tally, uint8_t *map);

/* Counts the phrases of the spans, before passages are dropped. */
void tally_count_spans(struct tally *tally);

/* Whether any edge, start or stop has a count. */
bool tally_has_counts(struct tally *tally);

/* Moves all hits into `settled`. */
bool tally_settle(struct tally *tally);

/* Adds an edge that another decoder counted. */
bool tally_add_edge(struct tally *tally, const struct ptedge_edge *edge);

/* Zeroes all counts. */
void tally_reset(struct tally *tally);

/* Drops what is known of the marks, after tally_settle and before their ids change meaning. */
void tally_drop_marks(struct tally *tally);
size_t tally_bytes(const struct tally *tally);

#endif
