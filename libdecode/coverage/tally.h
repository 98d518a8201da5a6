/* Counts the trail's marks, and turns the counts into edges or map bytes only when asked. A step
 * that ran a thousand times is so expanded once. */
#ifndef LIBDECODE_COVERAGE_TALLY_H
#define LIBDECODE_COVERAGE_TALLY_H

#include "libdecode/coverage/edge_table.h"
#include "libdecode/coverage/steps.h"

struct mark_tally {
    uint32_t hits;
    uint32_t yield; /* where `yields` has the mark's map bytes; 0 until they are worked out */
};

struct tally {
    ARRAY(struct mark_tally) marks; /* by mark */
    ARRAY(uint32_t) touched;        /* the marks that have hits */
    ARRAY(uint32_t) yields; /* for each mark a length, then that many of slot << 8 | count */
    uint64_t hits;          /* of all marks */
    struct edge_table settled;
    const struct steps *steps;
    uint32_t (*slot)(void *context, const struct ptedge_edge *edge);
    void *slot_context;
};

/* These return false if out of memory. */
bool tally_count(struct tally *tally, const uint32_t *marks, size_t count);
bool tally_fill(struct tally *tally, uint8_t *map);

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
