#include "libdecode/flow/graph.h"

#include "libdecode/x86/x86.h"

#include <string.h>

/* Keeps a block's size within 16 bits. */
#define BLOCK_MAX_INSTRUCTIONS 4096

void graph_free(struct graph *graph)
{
    ARRAY_FREE(graph->contexts);
    ARRAY_FREE(graph->blocks);
    ARRAY_FREE(graph->links);
    index_free(&graph->context_index);
    index_free(&graph->block_index);
    index_free(&graph->link_index);
    graph->out_of_memory = false;
}

size_t graph_bytes(const struct graph *graph)
{
    return ARRAY_BYTES(graph->contexts) + ARRAY_BYTES(graph->blocks) + ARRAY_BYTES(graph->links) +
           index_bytes(&graph->context_index) + index_bytes(&graph->block_index) +
           index_bytes(&graph->link_index);
}

/* Takes the next id of an array that has room for two more items; id 0 stays unused. */
static uint32_t add_item(struct graph *graph, bool has_room, uint32_t *count, struct index *index,
                         uint32_t hash)
{
    uint32_t id = *count ? *count : 1;

    if (!has_room || (index && !index_add(index, hash, id))) {
        graph->out_of_memory = true;
        return 0;
    }
    *count = id + 1;
    return id;
}

uint32_t graph_context(struct graph *graph, ptedge_image *image, struct ptedge_space space,
                       enum ptedge_mode mode)
{
    struct context wanted = {image, image_version(image), space, mode, image_has_spaces(image)};
    uint32_t hash =
        index_hash((uintptr_t)image + wanted.version * 4 + mode, space.cr3 ^ space.vmcs << 1);
    struct index_search search = index_search(&graph->context_index, hash);
    uint32_t id;

    while ((id = index_next(&search))) {
        const struct context *known = &graph->contexts.items[id];
        if (known->image == image && known->version == wanted.version && known->mode == mode &&
            known->space.cr3 == space.cr3 && known->space.vmcs == space.vmcs &&
            known->has_spaces == wanted.has_spaces)
            return id;
    }
    id = add_item(graph, ARRAY_RESERVE(graph->contexts, 2), &graph->contexts.count,
                  &graph->context_index, hash);
    if (id)
        graph->contexts.items[id] = wanted;
    return id;
}

/* Decodes an instruction that runs over the end of its section. Memory ends at 2^64. */
static enum ptedge_status decode_spanning(const struct context *context, uint64_t address,
                                          struct x86_instruction *instruction)
{
    uint8_t bytes[PTEDGE_INSTRUCTION_MAX_SIZE];
    size_t size = 0;
    struct image_code code;

    while (size < sizeof bytes && address + size >= address &&
           image_find(context->image, context->space, address + size, &code)) {
        size_t part = code.size < sizeof bytes - size ? code.size : sizeof bytes - size;
        memcpy(bytes + size, code.bytes, part);
        size += part;
        enum ptedge_status status = x86_decode(bytes, size, address, context->mode, instruction);
        if (status != PTEDGE_END)
            return status;
    }
    if (size == sizeof bytes)
        return PTEDGE_ERROR_INSTRUCTION;
    return code.out_of_memory ? PTEDGE_ERROR_MEMORY : PTEDGE_ERROR_NO_CODE;
}

static void append_instruction(struct block *block, const struct x86_instruction *instruction)
{
    block->count++;
    block->size += instruction->size;
    block->last_size = instruction->size;
    block->kind = instruction->kind;
    block->target = instruction->target;
    block->direct = instruction->direct;
    block->writes_cr3 = instruction->writes_cr3;
    block->loads_vmcs = instruction->loads_vmcs;
    block->enters_vm = instruction->enters_vm;
}

static void append_plain(const struct image_code *code, size_t size_limit, struct block *block)
{
    size_t room = (code->size < size_limit ? code->size : size_limit) - block->size;
    size_t most = (size_t)BLOCK_MAX_INSTRUCTIONS - block->count;
    struct x86_stretch plain =
        x86_skip_plain(code->bytes + block->size, (uint16_t)(room < most ? room : most));

    block->count += plain.count;
    block->size += plain.size;
    block->last_size = plain.count ? (uint8_t)plain.last_size : block->last_size;
}

/* Decodes until `size_limit` bytes are passed, or an instruction that the trace can refer to. A
 * block also ends before an instruction that is bad or leaves the section, unless it is the first.
 */
static enum ptedge_status decode_block(const struct context *context, const struct image_code *code,
                                       size_t size_limit, struct block *block)
{
    struct x86_instruction instruction;

    if (context->mode == PTEDGE_MODE_UNKNOWN)
        return PTEDGE_ERROR_INSTRUCTION;
    do {
        if (context->mode == PTEDGE_MODE_64)
            append_plain(code, size_limit, block);
        uint64_t address = block_end(block);
        enum ptedge_status status = x86_decode(code->bytes + block->size, code->size - block->size,
                                               address, context->mode, &instruction);
        if (status == PTEDGE_END && !block->count)
            status = decode_spanning(context, address, &instruction);
        if (status != PTEDGE_OK)
            return block->count ? PTEDGE_OK : status;
        append_instruction(block, &instruction);
    } while (block->kind == PTEDGE_CLASS_OTHER && !block->writes_cr3 && !block->loads_vmcs &&
             block->size < code->size && block->size < size_limit &&
             block->count < BLOCK_MAX_INSTRUCTIONS);
    return PTEDGE_OK;
}

static enum ptedge_status read_block(struct graph *graph, uint32_t context_id, uint64_t address,
                                     size_t size_limit, struct block *block)
{
    const struct context *context = &graph->contexts.items[context_id];
    struct image_code code;

    *block = (struct block){0};
    if (!image_find(context->image, context->space, address, &code)) {
        graph->out_of_memory |= code.out_of_memory;
        return PTEDGE_ERROR_NO_CODE;
    }
    /* The next block is mostly the one that follows, and code is read too seldom to be cached. */
    __builtin_prefetch(code.bytes + (code.size > 64 ? 64 : 0));
    block->context = context_id;
    block->traced = code.traced;
    block->start = code.location;
    enum ptedge_status status = decode_block(context, &code, size_limit, block);
    graph->out_of_memory |= status == PTEDGE_ERROR_MEMORY;
    return status;
}

uint32_t graph_block(struct graph *graph, uint32_t context, uint64_t address)
{
    /* Blocks that are near each other are met together, so they share the index's cache lines. */
    uint32_t hash =
        index_hash(address / 64, context) + (uint32_t)(address % 64 / 8 | address << 29);
    struct index_search search = index_search(&graph->block_index, hash);
    struct block block;
    uint32_t id;

    while ((id = index_next(&search)))
        if (graph->blocks.items[id].start.address == address &&
            graph->blocks.items[id].context == context)
            return id;
    read_block(graph, context, address, SIZE_MAX, &block);
    if (!block.context)
        return 0;
    id = add_item(graph, ARRAY_RESERVE(graph->blocks, 2), &graph->blocks.count, &graph->block_index,
                  hash);
    if (id)
        graph->blocks.items[id] = block;
    return id;
}

enum ptedge_status graph_retry(struct graph *graph, uint32_t block)
{
    struct block *known = &graph->blocks.items[block], fresh;
    enum ptedge_status status =
        read_block(graph, known->context, known->start.address, SIZE_MAX, &fresh);

    if (status == PTEDGE_OK)
        *known = fresh;
    return status;
}

/* The number of a block's instructions before `address`; 0 if none starts there. */
static uint16_t instructions_before(struct graph *graph, const struct block *block,
                                    uint64_t address)
{
    struct block head;

    read_block(graph, block->context, block->start.address, address - block->start.address, &head);
    return block_end(&head) == address ? head.count : 0;
}

static uint32_t add_link(struct graph *graph, struct link link, struct index *index, uint32_t hash)
{
    if (link.kind == LINK_PARTIAL) {
        link.count = instructions_before(graph, &graph->blocks.items[link.from], link.target);
        if (!link.count)
            return 0;
    } else if (link.kind < LINK_PARTIAL) {
        link.count = graph->blocks.items[link.from].count;
    }
    if (link.kind != LINK_LEAVE && link.kind != LINK_STOP && link.kind != LINK_FORGET) {
        link.to = graph_block(graph, link.context, link.target);
        if (!link.to)
            return 0;
    }
    uint32_t id = add_item(graph, ARRAY_RESERVE(graph->links, 2), &graph->links.count, index, hash);
    if (id)
        graph->links.items[id] = link;
    return id;
}

uint32_t graph_link(struct graph *graph, enum link_kind kind, uint32_t from, uint32_t context,
                    uint64_t target)
{
    uint32_t hash = index_hash(target, (uint64_t)from << 32 | context << 4 | kind);
    struct index_search search = index_search(&graph->link_index, hash);
    uint32_t id;

    while ((id = index_next(&search))) {
        const struct link *link = &graph->links.items[id];
        if (link->target == target && link->from == from && link->context == context &&
            link->kind == kind)
            return id;
    }
    struct link link = {.target = target, .from = from, .context = context, .kind = (uint8_t)kind};
    return add_link(graph, link, &graph->link_index, hash);
}

uint32_t graph_add_successor(struct graph *graph, uint32_t from, bool to_target)
{
    const struct block *block = &graph->blocks.items[from];
    struct link link = {
        .target = to_target ? block->target : block_end(block),
        .from = from,
        .context = block->context,
        .kind = block->kind == PTEDGE_CLASS_CONDITIONAL ? LINK_CONDITIONAL
                : to_target                             ? LINK_DIRECT
                                                        : LINK_FALL,
    };
    uint32_t id = add_link(graph, link, NULL, 0);

    if (id) {
        graph->blocks.items[from].link[to_target] = id;
        graph->blocks.items[from].next[to_target] = graph->links.items[id].to;
    }
    return id;
}
