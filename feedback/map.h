/* Which byte of a fuzzer's map an edge counts in. */
#ifndef FEEDBACK_MAP_H
#define FEEDBACK_MAP_H

#include "ptedge.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAP_DEFAULT_SIZE ((size_t)64 << 10)
/* AFL++ rounds a size up to this, and its handshake cannot state more than the maximum. */
#define MAP_SIZE_STEP 64
#define MAP_MAX_SIZE ((size_t)8 << 20)

/* AFL++ reads markers of its own in bytes 0 to 3, and aborts on a map that is all zero. So the
 * proxy sets the next byte in every run, and edges get those after it. */
#define MAP_FIXED_BYTE 4
#define MAP_FIRST_EDGE_BYTE 5

struct edge_map;

/* Returns NULL if AFL++ can use a map of `size` bytes, or else the rule that the size breaks. */
const char *edge_map_size_problem(uint64_t size);

/* `size` must have no problem. Returns NULL if out of memory. */
struct edge_map *edge_map_new(size_t size);
void edge_map_free(struct edge_map *map);

/* ptedge_edge_slot, with an edge_map as its context, which notes the edge. */
uint32_t edge_map_slot(void *map, const struct ptedge_edge *edge);

/* Takes a byte that no edge has yet; MAP_FIXED_BYTE if none is left. */
uint32_t edge_map_take_spare(struct edge_map *map);

/* Whether the edge with this ptedge_edge_id has been given a byte, which is to say that it has run.
 */
bool edge_map_has(const struct edge_map *map, uint64_t hash);

/* How many distinct edges have been given a byte, and how many of those got one already taken. */
uint64_t edge_map_edges(const struct edge_map *map);
uint64_t edge_map_collisions(const struct edge_map *map);

#endif
