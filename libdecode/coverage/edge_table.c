#include "libdecode/coverage/edge_table.h"

bool edge_of_link(const struct graph *graph, uint32_t link_id, struct ptedge_edge *edge)
{
    static const enum ptedge_edge_kind kinds[] = {
        [LINK_CONDITIONAL] = PTEDGE_EDGE_CONDITIONAL,  [LINK_DIRECT] = PTEDGE_EDGE_DIRECT,
        [LINK_INDIRECT] = PTEDGE_EDGE_INDIRECT,        [LINK_RETURN] = PTEDGE_EDGE_RETURN,
        [LINK_COMPRESSED_RETURN] = PTEDGE_EDGE_RETURN,
    };
    const struct link *link = &graph->links.items[link_id];
    const struct block *blocks = graph->blocks.items;
    const struct block *from = link->from && blocks[link->from].traced ? &blocks[link->from] : NULL;
    const struct block *to = link->to && blocks[link->to].traced ? &blocks[link->to] : NULL;

    if (from && to) {
        if (link->kind >= LINK_FALL)
            return false;
        *edge = (struct ptedge_edge){.from = block_location(from, from->size - from->last_size),
                                     .to = to->start,
                                     .kind = kinds[link->kind]};
    } else if (to) {
        *edge = (struct ptedge_edge){.to = to->start, .kind = PTEDGE_EDGE_START};
    } else if (from && link->kind == LINK_STOP) {
        *edge = (struct ptedge_edge){.to = from->start, .kind = PTEDGE_EDGE_STOP};
    } else if (from && !block_ends_in_branch(from)) {
        *edge =
            (struct ptedge_edge){.to = block_location(from, from->size), .kind = PTEDGE_EDGE_STOP};
    } else {
        return false;
    }
    return true;
}

bool edge_table_add(struct edge_table *table, const struct counted_edge *counted)
{
    const struct ptedge_edge *edge = &counted->edge;
    uint32_t hash = index_hash(edge->from.address + edge->kind, edge->to.address);
    struct index_search search = index_search(&table->index, hash);

    for (uint32_t id; (id = index_next(&search));) {
        struct ptedge_edge *known = &table->edges.items[id - 1].edge;
        if (known->kind == edge->kind && same_location(&known->from, &edge->from) &&
            same_location(&known->to, &edge->to)) {
            known->count += edge->count;
            return true;
        }
    }
    if (!ARRAY_RESERVE(table->edges, 1) || !index_add(&table->index, hash, table->edges.count + 1))
        return false;
    table->edges.items[table->edges.count++] = *counted;
    return true;
}

void edge_table_clear(struct edge_table *table)
{
    ARRAY_FREE(table->edges);
    index_free(&table->index);
}
