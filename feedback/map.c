#include "feedback/map.h"

#include "base/index.h"

#include <stdlib.h>
#include <string.h>

struct edge_map {
    size_t size;
    /* A decoder asks again about an edge that it evicted, or whose module was loaded again. */
    struct index edges;
    uint64_t collisions;
    bool taken[];
};

const char *edge_map_size_problem(uint64_t size)
{
    if (size < MAP_SIZE_STEP || size > MAP_MAX_SIZE || size % MAP_SIZE_STEP)
        return "a map's size must be a multiple of 64, from 64 to 8M";
    return NULL;
}

struct edge_map *edge_map_new(size_t size)
{
    struct edge_map *map = calloc(1, sizeof *map + size * sizeof *map->taken);

    if (map)
        map->size = size;
    return map;
}

void edge_map_free(struct edge_map *map)
{
    if (map)
        index_free(&map->edges);
    free(map);
}

uint32_t edge_map_slot(void *context, const struct ptedge_edge *edge)
{
    struct edge_map *map = context;
    uint32_t slot = ptedge_edge_slot(&map->size, edge);

    if (slot != PTEDGE_NO_SLOT &&
        index_add_hash(&map->edges, ptedge_edge_id(&edge->from, &edge->to))) {
        map->collisions += map->taken[slot];
        map->taken[slot] = true;
    }
    return slot;
}

uint32_t edge_map_take_spare(struct edge_map *map)
{
    bool *spare = memchr(map->taken + MAP_FIRST_EDGE_BYTE, false, map->size - MAP_FIRST_EDGE_BYTE);

    if (!spare)
        return MAP_FIXED_BYTE;
    *spare = true;
    return (uint32_t)(spare - map->taken);
}

uint64_t edge_map_edges(const struct edge_map *map)
{
    return map->edges.count;
}

uint64_t edge_map_collisions(const struct edge_map *map)
{
    return map->collisions;
}

bool edge_map_has(const struct edge_map *map, uint64_t hash)
{
    return index_has_hash(&map->edges, hash);
}
