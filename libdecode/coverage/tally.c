#include "libdecode/coverage/tally.h"

#include <string.h>

/* Settling this often keeps each mark's hits within 32 bits. */
#define MAX_HITS (UINT32_C(1) << 31)
#define YIELD_PIECE 16
#define BATCH 512

static bool cover_all_marks(struct tally *tally)
{
    uint32_t links = tally->steps->graph->links.count, steps = tally->steps->ends.count;
    uint32_t needed = 2 * (links > steps ? links : steps), known = tally->marks.count;

    if (needed <= known)
        return true;
    if (!ARRAY_RESERVE(tally->marks, needed - known))
        return false;
    memset(tally->marks.items + known, 0, (needed - known) * sizeof *tally->marks.items);
    tally->marks.count = needed;
    return true;
}

bool tally_count(struct tally *tally, const uint32_t *marks, size_t count)
{
    if (!count)
        return true;
    if ((tally->hits >= MAX_HITS && !tally_settle(tally)) || !cover_all_marks(tally) ||
        !ARRAY_RESERVE(tally->touched, count))
        return false;

    struct mark_tally *tallies = tally->marks.items;
    uint32_t *touched = tally->touched.items + tally->touched.count;
    /* Always writing the mark, and keeping it only the first time, leaves no branch to miss. */
    for (size_t i = 0; i < count; i++) {
        uint32_t mark = marks[i];
        *touched = mark;
        touched += !tallies[mark].hits++;
    }
    tally->touched.count = (uint32_t)(touched - tally->touched.items);
    tally->hits += count;
    return true;
}

/* Opens a yield with room for `room` entries, and returns where it is; 0 if out of memory. */
static uint32_t open_yield(struct tally *tally, size_t room)
{
    uint32_t yield = tally->yields.count ? tally->yields.count : 1;

    if (!ARRAY_RESERVE(tally->yields, room + 2 + YIELD_PIECE))
        return 0;
    tally->yields.items[yield] = 0;
    tally->yields.count = yield + 1;
    return yield;
}

/* Counts a slot once more in the last yield. */
static void add_to_yield(struct tally *tally, uint32_t yield, uint32_t slot)
{
    uint32_t *items = tally->yields.items;

    for (uint32_t i = yield + 1; i < tally->yields.count; i++) {
        if (items[i] >> 8 == slot) {
            items[i] += (uint8_t)items[i] < UINT8_MAX;
            return;
        }
    }
    items[tally->yields.count++] = slot << 8 | 1;
    items[yield]++;
}

static uint32_t link_yield(struct tally *tally, uint32_t link)
{
    uint32_t *yield = &tally->marks.items[mark_of_link(link)].yield;
    struct ptedge_edge edge;

    if (!*yield && (*yield = open_yield(tally, 1)) && tally->slot &&
        edge_of_link(tally->steps->graph, link, &edge)) {
        uint32_t slot = tally->slot(tally->slot_context, &edge);
        if (slot < PTEDGE_MAX_SLOTS)
            add_to_yield(tally, *yield, slot);
    }
    return *yield;
}

static uint32_t yield_slot(const struct tally *tally, uint32_t yield)
{
    return tally->yields.items[yield] ? tally->yields.items[yield + 1] >> 8 : PTEDGE_NO_SLOT;
}

static uint32_t step_yield(struct tally *tally, uint32_t step)
{
    const struct step_effect *effect = &tally->steps->effects.items[step];
    uint32_t slots[STEP_MAX_LINKS];
    size_t count = 0;

    for (uint32_t i = 0; i < effect->link_count; i++) {
        uint32_t yield = link_yield(tally, tally->steps->links.items[effect->first_link + i]);
        if (!yield)
            return 0;
        slots[count] = yield_slot(tally, yield);
        count += slots[count] != PTEDGE_NO_SLOT;
    }
    uint32_t yield = open_yield(tally, count);
    for (size_t i = 0; yield && i < count; i++)
        add_to_yield(tally, yield, slots[i]);
    return tally->marks.items[mark_of_step(step)].yield = yield;
}

static inline void add_saturating(uint8_t *byte, uint64_t count)
{
    uint64_t sum = *byte + count;

    *byte = sum < UINT8_MAX ? (uint8_t)sum : UINT8_MAX;
}

/* Gives a yield to each touched mark that has none. */
static bool work_out_yields(struct tally *tally)
{
    for (uint32_t i = 0; i < tally->touched.count; i++) {
        uint32_t mark = tally->touched.items[i], yield = tally->marks.items[mark].yield;
        if (!yield && !(yield = mark_is_link(mark) ? link_yield(tally, mark_id(mark))
                                                   : step_yield(tally, mark_id(mark))))
            return false;
        __builtin_prefetch(tally->yields.items + yield);
    }
    return true;
}

/* Yields are short and of all lengths, so a loop over each would mostly be mispredicted. They are
 * copied end to end in pieces of one size instead, and one long loop adds them to the map. */
static void add_yields(const struct tally *tally, uint8_t *map)
{
    uint32_t entries[BATCH + STEP_MAX_LINKS + YIELD_PIECE];
    uint8_t hits[sizeof entries / sizeof *entries];
    const struct mark_tally *tallies = tally->marks.items;
    const uint32_t *yields = tally->yields.items, *mark = tally->touched.items,
                   *end = mark + tally->touched.count;

    while (mark != end) {
        size_t count = 0;
        for (; mark != end && count < BATCH; mark++) {
            struct mark_tally counted = tallies[*mark];
            const uint32_t *yield = yields + counted.yield;
            uint64_t all_hits = (counted.hits < UINT8_MAX ? counted.hits : UINT8_MAX) *
                                UINT64_C(0x0101010101010101);
            size_t done = 0, size = *yield;
            do {
                memcpy(entries + count + done, yield + 1 + done, YIELD_PIECE * sizeof *yield);
                memcpy(hits + count + done, &all_hits, 8);
                memcpy(hits + count + done + 8, &all_hits, 8);
            } while ((done += YIELD_PIECE) < size);
            count += size;
        }
        for (size_t i = 0; i < count; i++)
            add_saturating(map + (entries[i] >> 8), (uint64_t)hits[i] * (uint8_t)entries[i]);
    }
}

bool tally_fill(struct tally *tally, uint8_t *map)
{
    if (!work_out_yields(tally))
        return false;
    if (tally->touched.count)
        add_yields(tally, map);
    for (uint32_t i = 0; i < tally->settled.edges.count; i++) {
        const struct counted_edge *counted = &tally->settled.edges.items[i];
        if (counted->slot != PTEDGE_NO_SLOT)
            add_saturating(map + counted->slot, counted->edge.count);
    }
    return true;
}

static void zero_hits(struct tally *tally)
{
    for (uint32_t i = 0; i < tally->touched.count; i++)
        tally->marks.items[tally->touched.items[i]].hits = 0;
    tally->touched.count = 0;
    tally->hits = 0;
}

static bool settle_link(struct tally *tally, uint32_t link, uint64_t count)
{
    struct counted_edge counted;

    if (!edge_of_link(tally->steps->graph, link, &counted.edge))
        return true;
    uint32_t yield = link_yield(tally, link);
    if (!yield)
        return false;
    counted.edge.count = count;
    counted.slot = yield_slot(tally, yield);
    return edge_table_add(&tally->settled, &counted);
}

bool tally_settle(struct tally *tally)
{
    const struct steps *steps = tally->steps;

    if (!tally->touched.count)
        return true;
    uint64_t *totals = calloc(steps->graph->links.count + 1, sizeof *totals);
    bool fine = totals != NULL;
    for (uint32_t i = 0; fine && i < tally->touched.count; i++) {
        uint32_t mark = tally->touched.items[i], hits = tally->marks.items[mark].hits;
        if (mark_is_link(mark)) {
            totals[mark_id(mark)] += hits;
            continue;
        }
        const struct step_effect *effect = &steps->effects.items[mark_id(mark)];
        for (uint32_t k = 0; k < effect->link_count; k++)
            totals[steps->links.items[effect->first_link + k]] += hits;
    }
    for (uint32_t link = 1; fine && link < steps->graph->links.count; link++)
        fine = !totals[link] || settle_link(tally, link, totals[link]);
    free(totals);
    zero_hits(tally);
    return fine;
}

bool tally_add_edge(struct tally *tally, const struct ptedge_edge *edge)
{
    uint32_t slot = tally->slot ? tally->slot(tally->slot_context, edge) : PTEDGE_NO_SLOT;

    return edge_table_add(
        &tally->settled,
        &(struct counted_edge){*edge, slot < PTEDGE_MAX_SLOTS ? slot : PTEDGE_NO_SLOT});
}

void tally_reset(struct tally *tally)
{
    zero_hits(tally);
    edge_table_clear(&tally->settled);
}

void tally_drop_marks(struct tally *tally)
{
    ARRAY_FREE(tally->marks);
    ARRAY_FREE(tally->touched);
    ARRAY_FREE(tally->yields);
}

size_t tally_bytes(const struct tally *tally)
{
    return ARRAY_BYTES(tally->marks) + ARRAY_BYTES(tally->touched) + ARRAY_BYTES(tally->yields);
}
