/* What the walk leaves behind: the links it took, in order.
 *
 * The return stack follows from the trail, and is worked out only when a compressed return asks
 * for it. A trace without such returns never pays for it. */
#ifndef LIBDECODE_FLOW_TRAIL_H
#define LIBDECODE_FLOW_TRAIL_H

#include "libdecode/flow/returns.h"

/* An odd mark is a link. An even one stands for several, and belongs to whoever set `replay`. */
static inline uint32_t mark_of_link(uint32_t link)
{
    return link * 2 + 1;
}

static inline bool mark_is_link(uint32_t mark)
{
    return mark & 1;
}

static inline uint32_t mark_id(uint32_t mark)
{
    return mark / 2;
}

struct trail {
    ARRAY(uint32_t) marks;
    struct returns returns; /* as it was before marks[replayed] */
    uint32_t replayed;
    uint32_t skipped; /* of the things that that mark stands for, which are in `returns` too */
    void (*replay)(const void *owner, uint32_t mark, uint32_t skipped, struct returns *returns);
    const void *owner;
};

/* The return stack at the end of the trail. Call it before taking marks away. */
static inline struct returns *trail_returns(struct trail *trail, const struct graph *graph)
{
    for (; trail->replayed < trail->marks.count; trail->replayed++, trail->skipped = 0) {
        uint32_t mark = trail->marks.items[trail->replayed];
        if (mark_is_link(mark))
            returns_apply(&trail->returns,
                          returns_change(graph, &graph->links.items[mark_id(mark)]));
        else
            trail->replay(trail->owner, mark, trail->skipped, &trail->returns);
    }
    return &trail->returns;
}

/* Says that the return stack is empty at the end of the trail, which saves replaying it. */
static inline void trail_forget_returns(struct trail *trail)
{
    trail->returns.depth = trail->skipped = 0;
    trail->replayed = trail->marks.count;
}

#endif
