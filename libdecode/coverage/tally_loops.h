/* Part of loop_bodies.h. */
#include "libdecode/coverage/tally.h"

#include <string.h>

#define BATCH 512

LOOP_TARGET static size_t list_nonzero(const uint32_t *values, const uint32_t *groups, size_t count,
                                       uint32_t *list)
{
    size_t listed = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t first = (groups ? groups[i] : (uint32_t)i) * GROUP_SIZE;
        listed += list_group(values + first, first, list + listed);
    }
    return listed;
}

LOOP_INLINE void add_to_map(const uint32_t *entries, size_t size, uint8_t *map)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < size; i++) {
        uint8_t *byte = map + (entries[i] >> 8), sum;
        bool is_full = __builtin_add_overflow(*byte, (uint8_t)entries[i], &sum);
        *byte = (uint8_t)(sum | -is_full);
    }
}

/* Slot lists are short and of all lengths, so a loop over each would mostly be mispredicted. They
 * are copied end to end in pieces of one size instead, and one long loop deals with the batch. */
LOOP_TARGET static bool add_slot_lists(struct tally *tally, const uint32_t *ids, size_t count,
                                       uint8_t *map)
{
    uint32_t batch[BATCH + PHRASE_MAX_LINKS + SLOT_LIST_PIECE];
    const struct slot_list *lists = tally->slot_lists.of_phrases.items;
    const uint32_t *entries = tally->slot_lists.entries.items, *hits = tally->phrases.hits.items;

    for (const uint32_t *end = ids + count; ids != end;) {
        size_t size = 0;
        for (; ids != end && size < BATCH; ids++) {
            if (__builtin_expect(!lists[*ids].first, 0)) {
                if (!slot_lists_work_out(&tally->slot_lists, &tally->memo->phrases, *ids))
                    return false;
                entries = tally->slot_lists.entries.items;
            }
            struct slot_list list = lists[*ids];
            size_t done = 0;
            do {
                scale_piece(entries + list.first + done, hits[*ids], batch + size + done);
            } while (__builtin_expect((done += SLOT_LIST_PIECE) < list.count, 0));
            size += list.count;
        }
        add_to_map(batch, size, map);
    }
    return true;
}
