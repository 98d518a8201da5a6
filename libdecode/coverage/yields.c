#include "libdecode/coverage/yields.h"

#include "libdecode/coverage/edge_table.h"

#define ASKED_IN_VAIN (UINT32_C(1) << 8)

uint32_t yields_ask(const struct yields *yields, const struct ptedge_edge *edge)
{
    uint32_t slot = yields->slot ? yields->slot(yields->slot_context, edge) : PTEDGE_NO_SLOT;

    return slot < PTEDGE_MAX_SLOTS ? slot : PTEDGE_NO_SLOT;
}

static inline uint32_t *link_yield(struct yields *yields, const struct graph *graph, uint32_t link)
{
    uint32_t *yield = &yields->of_links.items[link];
    struct ptedge_edge edge;

    if (!*yield) {
        uint32_t slot =
            edge_of_link(graph, link, &edge) ? yields_ask(yields, &edge) : PTEDGE_NO_SLOT;
        *yield = slot == PTEDGE_NO_SLOT ? ASKED_IN_VAIN : YIELD_HAS_SLOT | slot << 8;
    }
    return yield;
}

uint32_t yields_link_slot(struct yields *yields, const struct graph *graph, uint32_t link)
{
    uint32_t yield = *link_yield(yields, graph, link);

    return yield & YIELD_HAS_SLOT ? (yield ^ YIELD_HAS_SLOT) >> 8 : PTEDGE_NO_SLOT;
}

bool yields_cover(struct yields *yields, const struct steps *steps)
{
    return ARRAY_COVER(yields->of_links, steps->graph->links.count) &&
           ARRAY_COVER(yields->of_steps, steps->places.count) && ARRAY_COVER(yields->entries, 1);
}

/* A link that the step takes several times gets one entry: the low byte of its own yield counts. */
bool yields_work_out(struct yields *yields, const struct steps *steps, uint32_t id)
{
    const struct graph *graph = steps->graph;
    const struct step *step = step_of(steps, id);
    const uint32_t *links = step_links(step);
    uint32_t first = yields->entries.count, count = 0;

    if (!ARRAY_RESERVE(yields->entries, step->link_count + 2U * YIELD_PIECE))
        return false;
    for (size_t i = 0; i < step->link_count; i++)
        ++*link_yield(yields, graph, links[i]);
    for (size_t i = 0; i < step->link_count; i++) {
        uint32_t *yield = &yields->of_links.items[links[i]], entry = *yield;
        yields->entries.items[first + count] = entry ^ YIELD_HAS_SLOT;
        count += entry >> 31 & ((uint8_t)entry != 0);
        *yield = entry & ~UINT32_C(0xff);
    }
    yields->of_steps.items[step->id] = (struct yield){first, count};
    yields->entries.count += count;
    return true;
}

void yields_clear(struct yields *yields)
{
    ARRAY_FREE(yields->of_links);
    ARRAY_FREE(yields->of_steps);
    ARRAY_FREE(yields->entries);
}

size_t yields_bytes(const struct yields *yields)
{
    return ARRAY_BYTES(yields->of_links) + ARRAY_BYTES(yields->of_steps) +
           ARRAY_BYTES(yields->entries);
}
