/* Events to links: follows the code as far as each event proves, and never further. */
#ifndef LIBDECODE_FLOW_WALK_H
#define LIBDECODE_FLOW_WALK_H

#include "libdecode/flow/events.h"
#include "libdecode/flow/trail.h"

enum walk_phase {
    WALK_LOST,   /* the position is unknown; the next address gives it */
    WALK_ADRIFT, /* the same, but TNT bits were dropped, and they may belong after a deferred TIP */
    WALK_OFF,    /* tracing is off */
    WALK_OUTSIDE, /* tracing is off since a branch left the filters */
    WALK_ON,
};

/* The memo compares this as bytes, so it has no padding and no stale fields. */
struct walk_state {
    uint64_t ip;    /* of the next instruction to run, while WALK_ON */
    uint64_t bits;  /* TNT bits that wait for a deferred TIP, the oldest highest */
    uint32_t block; /* at `ip`; 0 if the flow has not entered it, as when no code is there */
    uint32_t context;
    uint8_t bit_count;
    uint8_t phase; /* enum walk_phase */
    bool no_return_compression;
    uint8_t unused[5];
};

struct walk {
    struct walk_state state;
    struct graph graph;
    struct trail trail;
    const struct ptedge_config *config;
    bool guesses;          /* infer what the trace does not say, where only one reading fits */
    bool met_missing_code; /* set, never cleared: the result may change once more code is loaded */
};

/* Starts a new trace. False if out of memory. */
bool walk_begin(struct walk *walk, ptedge_image *image);

/* Goes on in another image, or in the same one after it changed. False if out of memory. */
bool walk_set_image(struct walk *walk, ptedge_image *image);

/* Follows an event, adding to the trail. After an error `state.ip` is the address at fault, and
 * walk_lose must come next. */
enum ptedge_status walk_event(struct walk *walk, const struct event *event);

/* Gives up the position. An event that failed may then be given again, to go on from its address.
 */
void walk_lose(struct walk *walk);

void walk_free(struct walk *walk);

#endif
