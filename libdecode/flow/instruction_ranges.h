/* What the flow iterator reports of each link of the graph, worked out once. */
#ifndef LIBDECODE_FLOW_INSTRUCTION_RANGES_H
#define LIBDECODE_FLOW_INSTRUCTION_RANGES_H

#include "libdecode/flow/graph.h"

/* The instructions that run when a link is taken. It is small, as a cold iterator spends more time
 * on getting memory than on anything else. */
struct instruction_range {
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
struct instruction_ranges {
    ARRAY(struct instruction_range) by_link;
    ARRAY(uint32_t) listing_by_block; /* the index of the first instruction plus one, or 0 */
    ARRAY(struct listed_instruction) instructions;
};

/* Adds the ranges of the graph's new links, while its images are as the walk found them. `options`
 * are the iterator's. */
enum ptedge_status instruction_ranges_update(struct instruction_ranges *ranges,
                                             const struct graph *graph, unsigned options);

/* The address of a block's instruction, counting from 0. */
enum ptedge_status instruction_ranges_find_instruction(struct instruction_ranges *ranges,
                                                       const struct graph *graph, uint32_t block,
                                                       unsigned index, uint64_t *address);

/* The instructions of a range, if the options asked for them. */
static inline const struct listed_instruction *
instruction_ranges_listing(const struct instruction_ranges *ranges,
                           const struct instruction_range *range)
{
    return &ranges->instructions.items[ranges->listing_by_block.items[range->block] - 1];
}

size_t instruction_ranges_bytes(const struct instruction_ranges *ranges);
void instruction_ranges_free(struct instruction_ranges *ranges);

#endif
