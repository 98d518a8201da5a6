/* The return addresses that the CPU may compress a return against. */
#ifndef LIBDECODE_FLOW_RETURNS_H
#define LIBDECODE_FLOW_RETURNS_H

#include "libdecode/flow/graph.h"

#define RETURNS_DEPTH 64

/* A ring, so that a deeper call drops the oldest. All zero is an empty one. */
struct returns {
    uint64_t addresses[RETURNS_DEPTH];
    uint32_t top, depth;
};

enum return_action {
    RETURNS_KEEP,
    RETURNS_PUSH,
    RETURNS_POP,
    RETURNS_EXPECT, /* a pop, by a compressed return that went to `address` */
    RETURNS_POP_IF, /* a pop if `address` is on top: untraced code returned there */
    RETURNS_CLEAR,
};

struct return_change {
    uint64_t address;
    enum return_action action;
};

/* What taking a link does to the stack. A return out of the filters pops nothing, as its call was
 * outside them too. */
static inline struct return_change returns_change(const struct graph *graph,
                                                  const struct link *link)
{
    const struct block *from;

    switch (link->kind) {
    case LINK_DIRECT:
    case LINK_INDIRECT:
    case LINK_LEAVE:
        from = &graph->blocks.items[link->from];
        /* A call to the next instruction only reads the instruction pointer. */
        if (from->kind == PTEDGE_CLASS_CALL && !(from->direct && from->target == block_end(from)))
            return (struct return_change){block_end(from), RETURNS_PUSH};
        break;
    case LINK_RETURN:
        return (struct return_change){0, RETURNS_POP};
    case LINK_COMPRESSED_RETURN:
        return (struct return_change){link->target, RETURNS_EXPECT};
    case LINK_RESUME:
        return (struct return_change){link->target, RETURNS_POP_IF};
    case LINK_FORGET:
        return (struct return_change){0, RETURNS_CLEAR};
    default:
        break;
    }
    return (struct return_change){0, RETURNS_KEEP};
}

static inline uint64_t returns_top(const struct returns *returns)
{
    return returns->addresses[returns->top % RETURNS_DEPTH];
}

/* False if the change is a compressed return that this stack would not have led to. */
static inline bool returns_allow(const struct returns *returns, struct return_change change)
{
    return change.action != RETURNS_EXPECT ||
           (returns->depth && returns_top(returns) == change.address);
}

static inline void returns_apply(struct returns *returns, struct return_change change)
{
    if (change.action == RETURNS_PUSH) {
        returns->addresses[++returns->top % RETURNS_DEPTH] = change.address;
        returns->depth += returns->depth < RETURNS_DEPTH;
    } else if (change.action == RETURNS_CLEAR) {
        returns->depth = 0;
    } else if (change.action != RETURNS_KEEP && returns->depth &&
               (change.action != RETURNS_POP_IF || returns_top(returns) == change.address)) {
        returns->top--;
        returns->depth--;
    }
}

#endif
