/* Part of scan_loop.h: where the hot loop is, and what both tiers need. */
#ifndef LIBDECODE_COVERAGE_SCAN_H
#define LIBDECODE_COVERAGE_SCAN_H

#include "libdecode/coverage/memo.h"
#include "libdecode/packet/parse.h"

struct scan {
    const uint8_t *at, *end;
    uint32_t state;
    const uint8_t *counted; /* the reader's offset stands here */
};

LOOP_INLINE void add_mark(struct memo *memo, uint32_t mark)
{
    struct trail *trail = &memo->reader->walk.trail;

    trail->marks.items[trail->marks.count++] = mark;
}

/* Tells the checkpoints in the next `size` bytes their phrases: those of a passage from `start` on,
 * or else the one whose mark is last on the trail. */
LOOP_INLINE void place_checkpoints(struct memo *memo, const struct scan *scan, size_t size,
                                   const struct boundary *start)
{
    const struct trail *trail = &memo->reader->walk.trail;

    for (; memo->next_point != memo->last_point; memo->next_point++) {
        struct checkpoint *point = memo->next_point;
        ptrdiff_t distance = memo->copy + point->offset - scan->at;
        if (distance >= (ptrdiff_t)size)
            break;
        if (distance >= 0 && start) {
            struct boundary at =
                passages_boundary(&memo->passages, start->offset + (uint32_t)distance);
            point->phrase = memo->passages.ids.items[at.index];
            point->inside = start->offset + (uint32_t)distance - at.offset;
            point->mark = trail->marks.count + (at.index - start->index) / SPAN_MAX_PHRASES;
            point->index = (at.index - start->index) % SPAN_MAX_PHRASES;
        } else if (distance >= 0) {
            point->mark = trail->marks.count - 1;
            point->phrase = mark_phrase(trail->marks.items[point->mark]);
            point->inside = (uint32_t)distance;
        }
    }
}

#endif
