/* What each link and each step adds to a map, worked out the first time that it is needed. */
#ifndef LIBDECODE_COVERAGE_YIELDS_H
#define LIBDECODE_COVERAGE_YIELDS_H

#include "libdecode/coverage/steps.h"
#include "ptedge/coverage.h"

#define YIELD_PIECE 16 /* entries are read this many at a time */
#define YIELD_HAS_SLOT (UINT32_C(1) << 31)

struct yield {
    uint32_t first; /* in `entries`; 0 until it is worked out */
    uint32_t count;
};

struct yields {
    ARRAY(uint32_t) of_links; /* YIELD_HAS_SLOT | slot << 8; 0 until it is asked for */
    ARRAY(struct yield) of_steps;
    ARRAY(uint32_t) entries; /* slot << 8 | how often the step takes that edge */
    uint32_t (*slot)(void *context, const struct ptedge_edge *edge);
    void *slot_context;
};

/* These give PTEDGE_NO_SLOT where there is none. */
uint32_t yields_ask(const struct yields *yields, const struct ptedge_edge *edge);
uint32_t yields_link_slot(struct yields *yields, const struct graph *graph, uint32_t link);

/* Makes room for every link and step. False if out of memory. */
bool yields_cover(struct yields *yields, const struct steps *steps);

/* Gives a step its yield. False if out of memory. */
bool yields_work_out(struct yields *yields, const struct steps *steps, uint32_t id);

void yields_clear(struct yields *yields);
size_t yields_bytes(const struct yields *yields);

#endif
