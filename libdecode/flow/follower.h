/* Gives the public events to the walk, one in each turn, and places each among the instructions.
 *
 * A turn leaves marks on the trail, then perhaps an event, then perhaps an error. */
#ifndef LIBDECODE_FLOW_FOLLOWER_H
#define LIBDECODE_FLOW_FOLLOWER_H

#include "libdecode/flow/event_iterator.h"
#include "libdecode/flow/instruction_ranges.h"
#include "libdecode/flow/walk.h"

/* All that a sync clears. */
struct follower_state {
    /* The last turn's result. */
    uint32_t read, end; /* the marks that are still to be reported */
    bool reports_event;
    enum ptedge_status status;
    uint64_t offset, later_offset; /* for the turn's first block, and for the others */
    uint64_t fault_address;
    bool cache_grew;
    bool is_broken; /* the caches are, so only a sync helps */

    /* Some events follow an instruction whose outcome the trace has not given yet. The walk then
     * stays before that instruction's block, which is reported ahead of it. */
    uint32_t ahead;      /* the instructions that were, and must not be reported again */
    uint64_t bound;      /* a bit for each type of event that took the last of them */
    bool has_extra_mark; /* the trail ends in a mark that the walk did not make */

    bool holds_event;       /* `held` comes before the iterator's next */
    bool event_failed;      /* `event` could not be followed, and a resync starts with it */
    bool resynced_at_event; /* if the held event fails, another resync must go past it */
    bool is_placed;         /* it is known whether tracing is on */
    bool is_lost;           /* a resync is still looking for an address */
    bool dropped_bits;      /* it has skipped TNT bits, which may belong after a deferred TIP */
    bool met_missing_code;  /* the TIP that it skipped last led to none, at `fault_address` */
    bool tick_due;          /* once the walk has spent its bit */
    bool after_outcome;     /* the last item ended in a conditional branch or a return */
    bool speculative;
    bool has_anchor; /* what a trigger counts instructions from */
    uint64_t since_anchor;
    uint64_t last_tsc;
    uint64_t resume_address; /* where the flow would go on if tracing came back */
    struct ptedge_space space;
};

struct follower {
    struct walk walk;
    struct instruction_ranges ranges;
    struct follower_state now;
    struct ptedge_event event, held;
    ptedge_image *image;
    uint64_t image_version; /* as the walk knows it */
    bool image_may_differ;  /* or the address space does */
    size_t cache_size;
    ptedge_events events;
};

/* Forgets the position, as the event iterator has moved. */
void follower_restart(struct follower *follower);

/* Takes the next turn, once all of the last is reported. */
void follower_take_turn(struct follower *follower);

/* Hands over the turn's event, once its marks are reported. */
void follower_report_event(struct follower *follower, struct ptedge_event *event);

/* After a turn that failed: skips events up to one that gives an address. */
enum ptedge_status follower_resync(struct follower *follower);

/* In placement.c: follows `event`, which is no TNT or TIP. */
enum ptedge_status follower_place_event(struct follower *follower);

/* Reports the current block ahead of the walk, unless that has been done. */
void follower_report_ahead(struct follower *follower);

/* Lets the walk catch up with a block that was reported ahead, if that takes no trace. */
void follower_catch_up(struct follower *follower);

/* Skips the marks for what was reported ahead. */
void follower_skip_reported(struct follower *follower);

/* Puts the walk into the current image and address space. */
void follower_switch(struct follower *follower);

static inline bool follower_is_on(const struct follower *follower)
{
    return follower->walk.state.phase == WALK_ON;
}

static inline const struct block *follower_block(const struct follower *follower)
{
    return &follower->walk.graph.blocks.items[follower->walk.state.block];
}

static inline const struct link *follower_link(const struct follower *follower, uint32_t position)
{
    const struct walk *walk = &follower->walk;

    return &walk->graph.links.items[mark_id(walk->trail.marks.items[position])];
}

/* Gives the walk an event of its own kind, with the addresses of the current one. */
static inline enum ptedge_status follower_walk(struct follower *follower, enum event_type type)
{
    const struct ptedge_event *event = &follower->event;
    struct flow_event plain = {
        .type = type,
        .mode = follower->events.cursor.builder.state.mode,
        .has_at = event->has_at,
        .has_to = event->has_to,
        .is_abort = event->type == PTEDGE_EVENT_TSX && event->tsx.aborted,
        .at = event->at,
        .to = event->to,
        .value = event->tnt.bits,
        .count = event->tnt.count,
    };

    return walk_event(&follower->walk, &plain);
}

#endif
