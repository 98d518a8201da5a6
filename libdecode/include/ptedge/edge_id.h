/* Edge IDs: names for edges that hold under ASLR, on any machine and in every release. */
#ifndef PTEDGE_EDGE_ID_H
#define PTEDGE_EDGE_ID_H

#include "coverage.h"

/* A hash of each end's module identity and offset. */
PTEDGE_API uint64_t ptedge_edge_id(const struct ptedge_location *from,
                                   const struct ptedge_location *to);

/* A callback for ptedge_coverage_set_slots that fills a map as the `ptedge` command does. Its
 * context points to the map's size, a size_t. Only conditional, indirect and return edges get a
 * byte, and never one of the first five; none does if the size is past PTEDGE_MAX_SLOTS. */
PTEDGE_API uint32_t ptedge_edge_slot(void *map_size, const struct ptedge_edge *edge);

#endif
