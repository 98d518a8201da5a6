#include "libdecode/coverage/tally.h"

#include <string.h>

#define MARKS_AT_ONCE 4096
/* With a hit for every so many ids, searching all counters costs less than noting the groups. */
#define DENSE_IDS_PER_HIT 4
/* Settling this often keeps a link's hits within 32 bits, with those of all its phrases. */
#define MAX_HITS (UINT32_MAX / (PHRASE_MAX_LINKS + 1) - MARKS_AT_ONCE * (SPAN_MAX_PHRASES + 1))

static uint32_t whole_groups(uint32_t count)
{
    return (count + GROUP_SIZE - 1) / GROUP_SIZE * GROUP_SIZE;
}

static bool cover_counters(struct tally *tally, struct counters *counters, uint32_t count)
{
    return count <= counters->hits.count ||
           (ARRAY_RESERVE(tally->id_list, whole_groups(count)) &&
            ARRAY_RESERVE(tally->group_list, whole_groups(whole_groups(count) / GROUP_SIZE)) &&
            ARRAY_COVER(counters->groups, whole_groups(whole_groups(count) / GROUP_SIZE)) &&
            ARRAY_COVER(counters->hits, whole_groups(count)));
}

static inline void add_hits(uint32_t *hits, uint32_t *groups, size_t id, uint32_t times)
{
    hits[id] += times;
    groups[id / GROUP_SIZE] = 1;
}

static void count_span(struct tally *tally, uint32_t mark, uint32_t times)
{
    const uint32_t *ids = tally->memo->passages.ids.items + span_first(mark);
    const uint32_t *end = ids + span_count(mark);
    struct counters *phrases = &tally->phrases;
    uint32_t *hits = phrases->hits.items, *groups = phrases->groups.items;

    phrases->is_dense |= tally->hits > phrases->hits.count / DENSE_IDS_PER_HIT;
    if (phrases->is_dense) {
#pragma GCC unroll 4
        for (; ids != end; ids++)
            hits[*ids] += times;
    } else {
#pragma GCC unroll 4
        for (; ids != end; ids++)
            add_hits(hits, groups, *ids, times);
    }
}

/* The first hit is counted at once, while the span's ids are still in the CPU's cache. */
static inline void add_span(struct tally *tally, uint32_t mark)
{
    struct span_hits *spans = &tally->spans;
    uint32_t slot = mark * XXH_PRIME32_1 >> (32 - SPAN_BITS);

    if (spans->slots[slot].mark == mark) {
        spans->slots[slot].hits++;
        return;
    }
    count_span(tally, mark, 1);
    if (!spans->slots[slot].mark)
        spans->used[spans->used_count++] = (uint16_t)slot;
    else if (spans->slots[slot].hits)
        count_span(tally, spans->slots[slot].mark, spans->slots[slot].hits);
    spans->slots[slot].mark = mark;
    spans->slots[slot].hits = 0;
}

void tally_count_spans(struct tally *tally)
{
    for (struct span_hits *spans = &tally->spans; spans->used_count;) {
        uint32_t slot = spans->used[--spans->used_count];
        if (spans->slots[slot].hits)
            count_span(tally, spans->slots[slot].mark, spans->slots[slot].hits);
        spans->slots[slot].mark = 0;
    }
}

static void count_marks(struct tally *tally, const uint32_t *marks, size_t count)
{
    uint32_t *hits = tally->phrases.hits.items, *groups = tally->phrases.groups.items;

    tally->hits += count;
    for (const uint32_t *end = marks + count; marks != end; marks++) {
        uint32_t mark = *marks;
        if (mark_is_link(mark)) {
            add_hits(tally->links.hits.items, tally->links.groups.items, mark_id(mark), 1);
        } else if (!mark_is_span(mark)) {
            add_hits(hits, groups, mark_phrase(mark), 1);
        } else {
            add_span(tally, mark);
            tally->hits += span_count(mark);
        }
    }
}

bool tally_count(struct tally *tally, const uint32_t *marks, size_t count)
{
    const struct phrases *phrases = &tally->memo->phrases;

    if (!cover_counters(tally, &tally->phrases, phrases->places.count) ||
        !cover_counters(tally, &tally->links, phrases->graph->links.count))
        return false;
    for (size_t done = 0; done < count; done += MARKS_AT_ONCE) {
        count_marks(tally, marks + done,
                    count - done < MARKS_AT_ONCE ? count - done : MARKS_AT_ONCE);
        if (tally->hits >= MAX_HITS && !tally_settle(tally))
            return false;
    }
    return true;
}

static size_t list_groups(struct tally *tally, const struct counters *counters)
{
    return tally->memo->loops->list_nonzero(
        counters->groups.items, NULL, counters->groups.count / GROUP_SIZE, tally->group_list.items);
}

/* Puts the ids that have hits in `id_list`, and returns how many. */
static size_t list_ids(struct tally *tally, const struct counters *counters)
{
    const uint32_t *groups = counters->is_dense ? NULL : tally->group_list.items;
    size_t count = groups ? list_groups(tally, counters) : counters->hits.count / GROUP_SIZE;

    return tally->memo->loops->list_nonzero(counters->hits.items, groups, count,
                                            tally->id_list.items);
}

static void add_saturating(uint8_t *map, uint32_t slot, uint64_t count)
{
    if (slot != PTEDGE_NO_SLOT)
        map[slot] = map[slot] + count < UINT8_MAX ? (uint8_t)(map[slot] + count) : UINT8_MAX;
}

bool tally_fill(struct tally *tally, uint8_t *map)
{
    const struct phrases *phrases = &tally->memo->phrases;
    const uint32_t *ids = tally->id_list.items;

    tally_count_spans(tally);
    size_t count = list_ids(tally, &tally->phrases);

    if (!slot_lists_cover(&tally->slot_lists, phrases) ||
        (count && !tally->memo->loops->add_slot_lists(tally, ids, count, map)))
        return false;
    count = list_ids(tally, &tally->links);
    for (size_t i = 0; i < count; i++)
        add_saturating(map, slot_lists_link_slot(&tally->slot_lists, phrases->graph, ids[i]),
                       tally->links.hits.items[ids[i]]);
    for (uint32_t i = 0; i < tally->settled.edges.count; i++)
        add_saturating(map, tally->settled.edges.items[i].slot,
                       tally->settled.edges.items[i].edge.count);
    return true;
}

bool tally_has_counts(struct tally *tally)
{
    const struct phrases *phrases = &tally->memo->phrases;
    struct ptedge_edge edge;

    for (size_t i = 0, count = list_ids(tally, &tally->links); i < count; i++)
        if (edge_of_link(phrases->graph, tally->id_list.items[i], &edge))
            return true;
    for (size_t i = 0, count = list_ids(tally, &tally->phrases); i < count; i++) {
        const struct phrase *phrase = phrase_of(phrases, tally->id_list.items[i]);
        for (size_t k = 0; k < phrase->link_count; k++)
            if (edge_of_link(phrases->graph, phrase_links(phrase)[k], &edge))
                return true;
    }
    return tally->settled.edges.count != 0;
}

static void zero_counters(struct tally *tally, struct counters *counters)
{
    if (counters->is_dense) {
        memset(counters->hits.items, 0, counters->hits.count * sizeof(uint32_t));
        memset(counters->groups.items, 0, counters->groups.count * sizeof(uint32_t));
        counters->is_dense = false;
        return;
    }
    for (size_t i = 0, count = list_groups(tally, counters); i < count; i++) {
        size_t group = tally->group_list.items[i];
        memset(counters->hits.items + group * GROUP_SIZE, 0, GROUP_SIZE * sizeof(uint32_t));
        counters->groups.items[group] = 0;
    }
}

static void zero_hits(struct tally *tally)
{
    tally_count_spans(tally);
    zero_counters(tally, &tally->phrases);
    zero_counters(tally, &tally->links);
    tally->hits = 0;
}

static void add_phrases_to_links(struct tally *tally)
{
    for (size_t i = 0, count = list_ids(tally, &tally->phrases); i < count; i++) {
        const struct phrase *phrase = phrase_of(&tally->memo->phrases, tally->id_list.items[i]);
        for (size_t k = 0; k < phrase->link_count; k++) {
            uint32_t link = phrase_links(phrase)[k];
            tally->links.hits.items[link] += tally->phrases.hits.items[phrase->id];
            tally->links.groups.items[link / GROUP_SIZE] = 1;
        }
    }
}

bool tally_settle(struct tally *tally)
{
    const struct graph *graph = tally->memo->phrases.graph;
    struct counted_edge counted;
    bool fine = slot_lists_cover(&tally->slot_lists, &tally->memo->phrases);

    tally_count_spans(tally);
    add_phrases_to_links(tally);
    for (size_t i = 0, count = list_ids(tally, &tally->links); fine && i < count; i++) {
        uint32_t link = tally->id_list.items[i];
        if (!edge_of_link(graph, link, &counted.edge))
            continue;
        counted.edge.count = tally->links.hits.items[link];
        counted.slot = slot_lists_link_slot(&tally->slot_lists, graph, link);
        fine = edge_table_add(&tally->settled, &counted);
    }
    zero_hits(tally);
    return fine;
}

bool tally_add_edge(struct tally *tally, const struct ptedge_edge *edge)
{
    return edge_table_add(&tally->settled,
                          &(struct counted_edge){*edge, slot_lists_ask(&tally->slot_lists, edge)});
}

void tally_reset(struct tally *tally)
{
    zero_hits(tally);
    edge_table_clear(&tally->settled);
}

void tally_drop_marks(struct tally *tally)
{
    tally->phrases.is_dense = false;
    ARRAY_FREE(tally->phrases.hits);
    ARRAY_FREE(tally->phrases.groups);
    ARRAY_FREE(tally->links.hits);
    ARRAY_FREE(tally->links.groups);
    ARRAY_FREE(tally->group_list);
    ARRAY_FREE(tally->id_list);
    slot_lists_clear(&tally->slot_lists);
}

size_t tally_bytes(const struct tally *tally)
{
    return ARRAY_BYTES(tally->phrases.hits) + ARRAY_BYTES(tally->phrases.groups) +
           ARRAY_BYTES(tally->links.hits) + ARRAY_BYTES(tally->links.groups) +
           ARRAY_BYTES(tally->group_list) + ARRAY_BYTES(tally->id_list) +
           slot_lists_bytes(&tally->slot_lists);
}
