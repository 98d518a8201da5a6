/* What each link and each phrase adds to a map, worked out the first time that it is needed. */
#ifndef LIBDECODE_COVERAGE_SLOT_LISTS_H
#define LIBDECODE_COVERAGE_SLOT_LISTS_H

#include "libdecode/coverage/phrases.h"
#include "ptedge/coverage.h"

#define SLOT_LIST_PIECE 16 /* entries are read this many at a time */
#define LINK_HAS_SLOT (UINT32_C(1) << 31)

struct slot_list {
    uint32_t first; /* in `entries`; 0 until it is worked out */
    uint32_t count;
};

struct slot_lists {
    ARRAY(uint32_t) of_links; /* LINK_HAS_SLOT | slot << 8; 0 until it is asked for */
    ARRAY(struct slot_list) of_phrases;
    ARRAY(uint32_t) entries; /* slot << 8 | how often the phrase takes that edge */
    uint32_t (*slot)(void *context, const struct ptedge_edge *edge);
    void *slot_context;
};

/* These give PTEDGE_NO_SLOT where there is none. */
uint32_t slot_lists_ask(const struct slot_lists *slot_lists, const struct ptedge_edge *edge);
uint32_t slot_lists_link_slot(struct slot_lists *slot_lists, const struct graph *graph,
                              uint32_t link);

/* Makes room for every link and phrase. False if out of memory. */
bool slot_lists_cover(struct slot_lists *slot_lists, const struct phrases *phrases);

/* Gives a phrase its list. False if out of memory. */
bool slot_lists_work_out(struct slot_lists *slot_lists, const struct phrases *phrases, uint32_t id);

void slot_lists_clear(struct slot_lists *slot_lists);
size_t slot_lists_bytes(const struct slot_lists *slot_lists);

#endif
