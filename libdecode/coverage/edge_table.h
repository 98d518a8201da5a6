/* Edge counts that depend on no cache: where counts go before a cache is dropped. */
#ifndef LIBDECODE_COVERAGE_EDGE_TABLE_H
#define LIBDECODE_COVERAGE_EDGE_TABLE_H

#include "libdecode/flow/graph.h"
#include "ptedge/coverage.h"

struct counted_edge {
    struct ptedge_edge edge;
    uint32_t slot;
};

/* All zero is empty. */
struct edge_table {
    ARRAY(struct counted_edge) edges;
    struct index index;
};

/* What a link means in traced code, with a count of 0. False if it means nothing there. */
bool edge_of_link(const struct graph *graph, uint32_t link, struct ptedge_edge *edge);

/* Adds an edge's count. False if out of memory. */
bool edge_table_add(struct edge_table *table, const struct counted_edge *counted);
void edge_table_clear(struct edge_table *table);

#endif
