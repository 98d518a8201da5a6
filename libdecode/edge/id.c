#include "ptedge/edge_id.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* AFL++ reads markers of its own in bytes 0 to 3, and the proxy sets the next in every run. */
#define FIRST_SLOT 5

uint64_t ptedge_edge_id(const struct ptedge_location *from, const struct ptedge_location *to)
{
    const uint64_t ends[] = {from->module ? from->module->identity : 0, from->offset,
                             to->module ? to->module->identity : 0, to->offset};

    return XXH3_64bits(ends, sizeof ends);
}

uint32_t ptedge_edge_slot(void *map_size, const struct ptedge_edge *edge)
{
    size_t size = *(const size_t *)map_size;
    bool is_mapped = edge->kind == PTEDGE_EDGE_CONDITIONAL || edge->kind == PTEDGE_EDGE_INDIRECT ||
                     edge->kind == PTEDGE_EDGE_RETURN;

    if (!is_mapped || size <= FIRST_SLOT || size > PTEDGE_MAX_SLOTS)
        return PTEDGE_NO_SLOT;
    uint64_t id = ptedge_edge_id(&edge->from, &edge->to);
    return FIRST_SLOT + (uint32_t)((id >> 32) * (size - FIRST_SLOT) >> 32);
}
