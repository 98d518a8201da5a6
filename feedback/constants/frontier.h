/* Finds the branches of a run that have never gone their other
 * way, and what would send them there. */
#ifndef FEEDBACK_CONSTANTS_FRONTIER_H
#define FEEDBACK_CONSTANTS_FRONTIER_H

#include "feedback/constants/hints.h"
#include "feedback/map.h"

struct frontier;

/* `edges` knows every edge of the campaign. Both must outlive the frontier. Returns NULL if out of
 * memory. */
struct frontier *frontier_new(struct edge_map *edges, struct hints *hints);
void frontier_free(struct frontier *frontier);

/* Answers the request, if there is one, from the run that `decoder` and `map` hold.
 * `failed` says that the run crashed or hung. Returns NULL, or once for a module why its file
 * cannot be used. */
const char *frontier_answer(struct frontier *frontier, ptedge_coverage *decoder, const uint8_t *map,
                            bool failed);

#endif
