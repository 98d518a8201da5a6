#include "libdecode/flow/instruction_ranges.h"

#include "libdecode/flow/walk.h"
#include "libdecode/x86/x86.h"
#include "ptedge/event.h"

#include <string.h>

/* Appends a block's instructions. Fails if its code is no longer what the graph decoded. */
static enum ptedge_status list_block(struct instruction_ranges *ranges,
                                     const struct context *context, const struct block *block)
{
    uint8_t spanning[PTEDGE_INSTRUCTION_MAX_SIZE];
    struct x86_instruction decoded;
    struct image_code code;
    size_t at = 0;

    if (!ARRAY_RESERVE(ranges->instructions, block->count))
        return PTEDGE_ERROR_MEMORY;
    if (!image_find(context->image, context->space, block->start.address, &code))
        return code.out_of_memory ? PTEDGE_ERROR_MEMORY : PTEDGE_ERROR_NO_CODE;
    struct listed_instruction *listed = ranges->instructions.items + ranges->instructions.count;
    for (unsigned i = 0; i < block->count; i++, at += decoded.size) {
        const uint8_t *bytes = spanning;
        size_t size = code.size - at;
        /* It spans sections, or its code has since been added again in several. */
        if (code.size < block->size)
            size = ptedge_image_read(context->image, &context->space, block->start.address + at,
                                     spanning, sizeof spanning);
        else
            bytes = code.bytes + at;
        if (x86_decode(bytes, size, 0, context->mode, &decoded) != PTEDGE_OK)
            return PTEDGE_ERROR_NO_CODE;
        listed[i] = (struct listed_instruction){.size = decoded.size};
        memcpy(listed[i].bytes, bytes, decoded.size);
    }
    if (at != block->size)
        return PTEDGE_ERROR_NO_CODE;
    ranges->instructions.count += block->count;
    return PTEDGE_OK;
}

static enum ptedge_status find_listing(struct instruction_ranges *ranges, const struct graph *graph,
                                       uint32_t id, uint32_t *listing)
{
    const struct block *block = &graph->blocks.items[id];

    if (!ARRAY_COVER(ranges->listing_by_block, graph->blocks.count))
        return PTEDGE_ERROR_MEMORY;
    if (!ranges->listing_by_block.items[id]) {
        uint32_t first = ranges->instructions.count;
        enum ptedge_status status =
            list_block(ranges, &graph->contexts.items[block->context], block);
        if (status != PTEDGE_OK)
            return status;
        ranges->listing_by_block.items[id] = first + 1;
    }
    *listing = ranges->listing_by_block.items[id] - 1;
    return PTEDGE_OK;
}

enum ptedge_status instruction_ranges_find_instruction(struct instruction_ranges *ranges,
                                                       const struct graph *graph, uint32_t block,
                                                       unsigned index, uint64_t *address)
{
    uint32_t listing;
    enum ptedge_status status = find_listing(ranges, graph, block, &listing);

    *address = graph->blocks.items[block].start.address;
    for (unsigned i = 0; status == PTEDGE_OK && i < index; i++)
        *address += ranges->instructions.items[listing + i].size;
    return status;
}

/* The section of a block's first byte, and whether its last is in another. */
static void find_sections(const struct context *context, const struct block *block,
                          struct instruction_range *range)
{
    struct image_code code;

    if (!image_find(context->image, context->space, block->start.address, &code))
        return;
    range->section = (uint32_t)code.section;
    range->spans_sections =
        code.size < block->size &&
        image_find(context->image, context->space, block_end(block) - 1, &code) &&
        (uint32_t)code.section != range->section;
}

static enum ptedge_status make_range(struct instruction_ranges *ranges, const struct graph *graph,
                                     const struct link *link, unsigned options,
                                     struct instruction_range *range)
{
    const struct block *block = &graph->blocks.items[link->from];
    const struct context *context = &graph->contexts.items[block->context];
    enum ptedge_status status = PTEDGE_OK;
    uint64_t last = block_end(block) - block->last_size;
    uint32_t listing;

    *range = (struct instruction_range){.block = link->from,
                                        .count = link->count,
                                        .kind = block->kind,
                                        .mode = (uint8_t)context->mode};
    find_sections(context, block, range);
    if (link->kind == LINK_PARTIAL) {
        range->kind = PTEDGE_CLASS_OTHER;
        status =
            instruction_ranges_find_instruction(ranges, graph, link->from, link->count - 1u, &last);
    } else {
        range->ends_block = needs_trace(block) || range->spans_sections ||
                            (block->kind == PTEDGE_CLASS_CALL && options & PTEDGE_END_ON_CALL) ||
                            (block->kind == PTEDGE_CLASS_JUMP && options & PTEDGE_END_ON_JUMP);
    }
    range->last_offset = (uint16_t)(last - block->start.address);
    if (status == PTEDGE_OK && options & PTEDGE_INSTRUCTIONS)
        status = find_listing(ranges, graph, link->from, &listing);
    return status;
}

enum ptedge_status instruction_ranges_update(struct instruction_ranges *ranges,
                                             const struct graph *graph, unsigned options)
{
    if (!ARRAY_RESERVE(ranges->by_link, graph->links.count - ranges->by_link.count))
        return PTEDGE_ERROR_MEMORY;
    for (uint32_t id = ranges->by_link.count; id < graph->links.count; id++) {
        struct instruction_range *range = &ranges->by_link.items[id];
        *range = (struct instruction_range){0};
        if (id && graph->links.items[id].count) {
            enum ptedge_status status =
                make_range(ranges, graph, &graph->links.items[id], options, range);
            if (status != PTEDGE_OK)
                return status;
        }
        ranges->by_link.count = id + 1;
    }
    return PTEDGE_OK;
}

size_t instruction_ranges_bytes(const struct instruction_ranges *ranges)
{
    return ARRAY_BYTES(ranges->by_link) + ARRAY_BYTES(ranges->listing_by_block) +
           ARRAY_BYTES(ranges->instructions);
}

void instruction_ranges_free(struct instruction_ranges *ranges)
{
    ARRAY_FREE(ranges->by_link);
    ARRAY_FREE(ranges->listing_by_block);
    ARRAY_FREE(ranges->instructions);
}
