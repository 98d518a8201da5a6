#include "libdecode/flow/legs.h"

#include "libdecode/flow/walk.h"
#include "libdecode/x86/x86.h"
#include "ptedge/event.h"

#include <string.h>

/* Appends a block's instructions. Fails if its code is no longer what the graph decoded. */
static enum ptedge_status list_block(struct legs *legs, const struct context *context,
                                     const struct block *block)
{
    uint8_t spanning[PTEDGE_INSTRUCTION_MAX_SIZE];
    struct x86_instruction decoded;
    struct image_code code;
    size_t at = 0;

    if (!ARRAY_RESERVE(legs->instructions, block->count))
        return PTEDGE_ERROR_MEMORY;
    if (!image_find(context->image, context->space, block->start.address, &code))
        return code.out_of_memory ? PTEDGE_ERROR_MEMORY : PTEDGE_ERROR_NO_CODE;
    if (code.size < block->size) {
        code.size = ptedge_image_read(context->image, &context->space, block->start.address,
                                      spanning, sizeof spanning);
        code.bytes = spanning;
    }
    struct listed_instruction *listed = legs->instructions.items + legs->instructions.count;
    for (unsigned i = 0; i < block->count; i++, at += decoded.size) {
        if (x86_decode(code.bytes + at, code.size - at, 0, context->mode, &decoded) != PTEDGE_OK)
            return PTEDGE_ERROR_NO_CODE;
        listed[i] = (struct listed_instruction){.size = decoded.size};
        memcpy(listed[i].bytes, code.bytes + at, decoded.size);
    }
    if (at != block->size)
        return PTEDGE_ERROR_NO_CODE;
    legs->instructions.count += block->count;
    return PTEDGE_OK;
}

static enum ptedge_status find_listing(struct legs *legs, const struct graph *graph, uint32_t id,
                                       uint32_t *listing)
{
    const struct block *block = &graph->blocks.items[id];

    if (!ARRAY_COVER(legs->listing_by_block, graph->blocks.count))
        return PTEDGE_ERROR_MEMORY;
    if (!legs->listing_by_block.items[id]) {
        uint32_t first = legs->instructions.count;
        enum ptedge_status status = list_block(legs, &graph->contexts.items[block->context], block);
        if (status != PTEDGE_OK)
            return status;
        legs->listing_by_block.items[id] = first + 1;
    }
    *listing = legs->listing_by_block.items[id] - 1;
    return PTEDGE_OK;
}

enum ptedge_status legs_find_instruction(struct legs *legs, const struct graph *graph,
                                         uint32_t block, unsigned index, uint64_t *address)
{
    uint32_t listing;
    enum ptedge_status status = find_listing(legs, graph, block, &listing);

    *address = graph->blocks.items[block].start.address;
    for (unsigned i = 0; status == PTEDGE_OK && i < index; i++)
        *address += legs->instructions.items[listing + i].size;
    return status;
}

/* The section of a block's first byte, and whether its last is in another. */
static void find_sections(const struct context *context, const struct block *block, struct leg *leg)
{
    struct image_code code;

    if (!image_find(context->image, context->space, block->start.address, &code))
        return;
    leg->section = (uint32_t)code.section;
    leg->spans_sections = code.size < block->size &&
                          image_find(context->image, context->space, block_end(block) - 1, &code) &&
                          (uint32_t)code.section != leg->section;
}

static enum ptedge_status make_leg(struct legs *legs, const struct graph *graph,
                                   const struct link *link, unsigned options, struct leg *leg)
{
    const struct block *block = &graph->blocks.items[link->from];
    const struct context *context = &graph->contexts.items[block->context];
    enum ptedge_status status = PTEDGE_OK;
    uint64_t last = block_end(block) - block->last_size;
    uint32_t listing;

    *leg = (struct leg){.block = link->from,
                        .count = link->count,
                        .kind = block->kind,
                        .mode = (uint8_t)context->mode};
    find_sections(context, block, leg);
    if (link->kind == LINK_PARTIAL) {
        leg->kind = PTEDGE_CLASS_OTHER;
        status = legs_find_instruction(legs, graph, link->from, link->count - 1u, &last);
    } else {
        leg->ends_block = needs_trace(block) || leg->spans_sections ||
                          (block->kind == PTEDGE_CLASS_CALL && options & PTEDGE_END_ON_CALL) ||
                          (block->kind == PTEDGE_CLASS_JUMP && options & PTEDGE_END_ON_JUMP);
    }
    leg->last_offset = (uint16_t)(last - block->start.address);
    if (status == PTEDGE_OK && options & PTEDGE_INSTRUCTIONS)
        status = find_listing(legs, graph, link->from, &listing);
    return status;
}

enum ptedge_status legs_update(struct legs *legs, const struct graph *graph, unsigned options)
{
    if (!ARRAY_RESERVE(legs->by_link, graph->links.count - legs->by_link.count))
        return PTEDGE_ERROR_MEMORY;
    for (uint32_t id = legs->by_link.count; id < graph->links.count; id++) {
        struct leg *leg = &legs->by_link.items[id];
        *leg = (struct leg){0};
        if (id && graph->links.items[id].count) {
            enum ptedge_status status =
                make_leg(legs, graph, &graph->links.items[id], options, leg);
            if (status != PTEDGE_OK)
                return status;
        }
        legs->by_link.count = id + 1;
    }
    return PTEDGE_OK;
}

size_t legs_bytes(const struct legs *legs)
{
    return ARRAY_BYTES(legs->by_link) + ARRAY_BYTES(legs->listing_by_block) +
           ARRAY_BYTES(legs->instructions);
}

void legs_free(struct legs *legs)
{
    ARRAY_FREE(legs->by_link);
    ARRAY_FREE(legs->listing_by_block);
    ARRAY_FREE(legs->instructions);
}
