/* Part of loop_bodies.h. Spans and yields are short and of all lengths, so a loop over each would
 * mostly be mispredicted. They are copied end to end in pieces of one size instead, and one long
 * loop deals with the batch. */
#include "libdecode/coverage/tally.h"

#include <string.h>

#define BATCH 512
#define SPAN_PIECE 32

LOOP_INLINE void count_ids(const struct counters *counters, const uint32_t *ids, size_t count)
{
    uint32_t *hits = counters->hits.items, *groups = counters->groups.items;

#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        size_t id = ids[i];
        hits[id]++;
        groups[id / GROUP_SIZE] = 1;
    }
}

LOOP_TARGET static size_t count_marks(const struct tally *tally, const uint32_t *marks,
                                      size_t count)
{
    uint32_t steps[BATCH + RUN_MAX_STEPS + SPAN_PIECE], links[BATCH];
    const uint32_t *run_ids = tally->memo->runs.ids.items, *end = marks + count;
    size_t total = 0;

    while (marks != end) {
        size_t step_count = 0, link_count = 0;
        for (; marks != end && step_count + link_count < BATCH; marks++) {
            uint32_t mark = *marks;
            if (mark_is_link(mark)) {
                links[link_count++] = mark_id(mark);
            } else if (!mark_is_span(mark)) {
                steps[step_count++] = mark_step(mark);
            } else {
                for (size_t done = 0; done < span_count(mark); done += SPAN_PIECE)
                    memcpy(steps + step_count + done, run_ids + span_first(mark) + done,
                           SPAN_PIECE * sizeof *steps);
                step_count += span_count(mark);
            }
        }
        count_ids(&tally->steps, steps, step_count);
        count_ids(&tally->links, links, link_count);
        total += step_count + link_count;
    }
    return total;
}

LOOP_TARGET static size_t list_nonzero(const uint32_t *values, const uint32_t *groups, size_t count,
                                       uint32_t *list)
{
    size_t listed = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t first = (groups ? groups[i] : (uint32_t)i) * GROUP_SIZE;
        listed += list_eight(values + first, first, list + listed);
        listed += list_eight(values + first + 8, first + 8, list + listed);
    }
    return listed;
}

LOOP_INLINE void add_to_map(const uint32_t *slots, const uint32_t *counts, size_t size,
                            uint8_t *map)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < size; i++) {
        uint32_t sum = map[slots[i]] + counts[i];
        map[slots[i]] = (uint8_t)(sum < UINT8_MAX ? sum : UINT8_MAX);
    }
}

LOOP_TARGET static bool add_yields(struct tally *tally, const uint32_t *ids, size_t count,
                                   uint8_t *map)
{
    uint32_t slots[BATCH + STEP_MAX_LINKS + YIELD_PIECE], counts[sizeof slots / sizeof *slots];
    const struct yield *yields = tally->yields.of_steps.items;
    const uint32_t *entries = tally->yields.entries.items, *all_hits = tally->steps.hits.items;

    for (const uint32_t *end = ids + count; ids != end;) {
        size_t size = 0;
        for (; ids != end && size < BATCH; ids++) {
            if (__builtin_expect(!yields[*ids].first, 0)) {
                if (!yields_work_out(&tally->yields, &tally->memo->steps, *ids))
                    return false;
                entries = tally->yields.entries.items;
            }
            struct yield yield = yields[*ids];
            uint32_t hits = all_hits[*ids];
            scale_sixteen(entries + yield.first, hits, slots + size, counts + size);
            for (size_t done = YIELD_PIECE; __builtin_expect(done < yield.count, 0);
                 done += YIELD_PIECE)
                scale_sixteen(entries + yield.first + done, hits, slots + size + done,
                              counts + size + done);
            size += yield.count;
        }
        add_to_map(slots, counts, size, map);
    }
    return true;
}
