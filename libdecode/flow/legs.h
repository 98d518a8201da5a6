/* What the flow iterator reports of each link of the graph, worked out once. */
#ifndef LIBDECODE_FLOW_LEGS_H
#define LIBDECODE_FLOW_LEGS_H

#include "libdecode/flow/graph.h"

/* The instructions that run when a link is taken. It is small, as a cold iterator spends more time
 * on getting memory than on anything else. */
struct leg {
    uint32_t block; /* where they start */
    uint32_t section;
    uint16_t count;       /* 0 for a link that only starts or stops the flow */
    uint16_t last_offset; /* from the first to the last */
    uint8_t kind, mode;
    bool ends_block, spans_sections;
};

struct listed_instruction {
    uint8_t bytes[PTEDGE_INSTRUCTION_MAX_SIZE];
    uint8_t size;
};

/* All zero is an empty cache. */
struct legs {
    ARRAY(struct leg) by_link;
    ARRAY(uint32_t) listing_by_block; /* the index of the first instruction plus one, or 0 */
    ARRAY(struct listed_instruction) instructions;
};

/* Adds the legs of the graph's new links, while its images are as the walk found them. `options`
 * are the iterator's. */
enum ptedge_status legs_update(struct legs *legs, const struct graph *graph, unsigned options);

/* The address of a block's instruction, counting from 0. */
enum ptedge_status legs_find_instruction(struct legs *legs, const struct graph *graph,
                                         uint32_t block, unsigned index, uint64_t *address);

/* The instructions of a leg, if the options asked for them. */
static inline const struct listed_instruction *legs_listing(const struct legs *legs,
                                                            const struct leg *leg)
{
    return &legs->instructions.items[legs->listing_by_block.items[leg->block] - 1];
}

size_t legs_bytes(const struct legs *legs);
void legs_free(struct legs *legs);

#endif
