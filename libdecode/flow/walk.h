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
    bool guesses; /* infer what the trace does not say, where only one reading fits */
    bool met_compressed_return;
    bool was_irregular; /* set, never cleared: a return was compressed, or a TIP deferred */
    /* Set, never cleared: the result depends on code, or the lack of it, that the trail's blocks do
     * not show. */
    bool went_off_trail;
};

/* Starts a new trace. False if out of memory. */
bool walk_begin(struct walk *walk, ptedge_image *image);

/* Follows an event, adding to the trail. After an error `state.ip` is the address at fault, and
 * walk_lose must come next. */
enum ptedge_status walk_event(struct walk *walk, const struct flow_event *event);

/* Gives up the position. An event that failed may then be given again, to go on from its address.
 */
void walk_lose(struct walk *walk);

void walk_free(struct walk *walk);

/* The rest is for the flow iterator, which also places the events that change no edge. */

/* Where a walk without trace ends, short of a branch that needs trace. */
enum goal {
    GOAL_BRANCH,
    GOAL_ADDRESS, /* before the instruction at an address */
    GOAL_EXIT_TO, /* after the instruction that leads to an address outside the filters */
    GOAL_EXIT,    /* after an instruction that can end tracing without giving an address */
    GOAL_PAGING,  /* before the block that ends in a write of CR3 */
    GOAL_VMCS,    /* ... in a load of the VMCS */
    GOAL_PTWRITE, /* ... in a PTWRITE */
};

static inline bool needs_trace(const struct block *block)
{
    return block->kind == PTEDGE_CLASS_CONDITIONAL ||
           (block_ends_in_branch(block) && !block->direct);
}

/* Walks to a goal that needs no address. The current block then has instructions. */
enum ptedge_status walk_advance(struct walk *walk, enum goal goal);

/* Makes sure that the current block has instructions. */
enum ptedge_status walk_enter(struct walk *walk);

/* Runs the current block, which must have been entered and need no trace. */
void walk_pass(struct walk *walk);

/* Goes on in another image or address space: at once, or once the current block has run. */
void walk_switch(struct walk *walk, ptedge_image *image, struct ptedge_space space,
                 bool after_block);

/* SKD022: whether a FUP here, before a TIP.PGD, is stray, so that the instruction did run. */
bool walk_at_stray_fup(struct walk *walk);

#endif
