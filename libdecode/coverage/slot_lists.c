#include "libdecode/coverage/slot_lists.h"

#include "libdecode/coverage/edge_table.h"

#define ASKED_IN_VAIN (UINT32_C(1) << 8)

uint32_t slot_lists_ask(const struct slot_lists *slot_lists, const struct ptedge_edge *edge)
{
    uint32_t slot =
        slot_lists->slot ? slot_lists->slot(slot_lists->slot_context, edge) : PTEDGE_NO_SLOT;

    return slot < PTEDGE_MAX_SLOTS ? slot : PTEDGE_NO_SLOT;
}

static inline uint32_t *link_entry(struct slot_lists *slot_lists, const struct graph *graph,
                                   uint32_t link)
{
    uint32_t *known = &slot_lists->of_links.items[link];
    struct ptedge_edge edge;

    if (!*known) {
        uint32_t slot =
            edge_of_link(graph, link, &edge) ? slot_lists_ask(slot_lists, &edge) : PTEDGE_NO_SLOT;
        *known = slot == PTEDGE_NO_SLOT ? ASKED_IN_VAIN : LINK_HAS_SLOT | slot << 8;
    }
    return known;
}

uint32_t slot_lists_link_slot(struct slot_lists *slot_lists, const struct graph *graph,
                              uint32_t link)
{
    uint32_t entry = *link_entry(slot_lists, graph, link);

    return entry & LINK_HAS_SLOT ? (entry ^ LINK_HAS_SLOT) >> 8 : PTEDGE_NO_SLOT;
}

bool slot_lists_cover(struct slot_lists *slot_lists, const struct phrases *phrases)
{
    return ARRAY_COVER(slot_lists->of_links, phrases->graph->links.count) &&
           ARRAY_COVER(slot_lists->of_phrases, phrases->places.count) &&
           ARRAY_COVER(slot_lists->entries, 1);
}

/* A link that the phrase takes several times gets one entry: the low byte of its own entry counts.
 */
bool slot_lists_work_out(struct slot_lists *slot_lists, const struct phrases *phrases, uint32_t id)
{
    const struct graph *graph = phrases->graph;
    const struct phrase *phrase = phrase_of(phrases, id);
    const uint32_t *links = phrase_links(phrase);
    uint32_t first = slot_lists->entries.count, count = 0;

    if (!ARRAY_RESERVE(slot_lists->entries, phrase->link_count + 2U * SLOT_LIST_PIECE))
        return false;
    for (size_t i = 0; i < phrase->link_count; i++)
        ++*link_entry(slot_lists, graph, links[i]);
    for (size_t i = 0; i < phrase->link_count; i++) {
        uint32_t *known = &slot_lists->of_links.items[links[i]], entry = *known;
        slot_lists->entries.items[first + count] = entry ^ LINK_HAS_SLOT;
        count += entry >> 31 & ((uint8_t)entry != 0);
        *known = entry & ~UINT32_C(0xff);
    }
    slot_lists->of_phrases.items[phrase->id] = (struct slot_list){first, count};
    slot_lists->entries.count += count;
    return true;
}

void slot_lists_clear(struct slot_lists *slot_lists)
{
    ARRAY_FREE(slot_lists->of_links);
    ARRAY_FREE(slot_lists->of_phrases);
    ARRAY_FREE(slot_lists->entries);
}

size_t slot_lists_bytes(const struct slot_lists *slot_lists)
{
    return ARRAY_BYTES(slot_lists->of_links) + ARRAY_BYTES(slot_lists->of_phrases) +
           ARRAY_BYTES(slot_lists->entries);
}
