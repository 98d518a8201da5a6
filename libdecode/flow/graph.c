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
    ARRAY_FREE(graph->checked);
    ARRAY_FREE(graph->starts);
    graph->regions = (struct regions){0};
    graph->out_of_memory = false;
}

size_t graph_bytes(const struct graph *graph)
{
    return ARRAY_BYTES(graph->contexts) + ARRAY_BYTES(graph->blocks) + ARRAY_BYTES(graph->links) +
           index_bytes(&graph->context_index) + index_bytes(&graph->block_index) +
           index_bytes(&graph->link_index) + ARRAY_BYTES(graph->checked) +
           ARRAY_BYTES(graph->starts);
}

void graph_set_image(struct graph *graph, ptedge_image *image)
{
    if (graph->blocks.count)
        regions_update(&graph->regions, image, &graph->stamp);
    graph->image = image;
    graph->stamp = *image_stamp(image);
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
    struct context wanted = {NULL, 0, space, mode,
                             image_has_spaces(graph->image ? graph->image : image)};

    if (!graph->image) {
        wanted.image = image;
        wanted.version = image_version(image);
    }
    uint32_t hash = index_hash((uintptr_t)wanted.image + wanted.version * 4 + mode,
                               space.cr3 ^ space.vmcs << 1);
    struct index_search search = index_search(&graph->context_index, hash);
    uint32_t id;

    while ((id = index_next(&search))) {
        const struct context *known = &graph->contexts.items[id];
        if (known->image == wanted.image && known->version == wanted.version &&
            known->mode == mode && known->space.cr3 == space.cr3 &&
            known->space.vmcs == space.vmcs && known->has_spaces == wanted.has_spaces)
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
        size_t piece = code.size < sizeof bytes - size ? code.size : sizeof bytes - size;
        memcpy(bytes + size, code.bytes, piece);
        size += piece;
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
    struct context context = graph->contexts.items[context_id];
    struct image_code code;

    context.image = graph->image ? graph->image : context.image;
    *block = (struct block){.region = SHARED_REGION};
    if (!image_find(context.image, context.space, address, &code)) {
        graph->out_of_memory |= code.out_of_memory;
        return PTEDGE_ERROR_NO_CODE;
    }
    /* The next block is mostly the one that follows, and code is read too seldom to be cached. */
    __builtin_prefetch(code.bytes + (code.size > 64 ? 64 : 0));
    block->context = context_id;
    block->traced = code.traced;
    block->start = code.location;
    enum ptedge_status status = decode_block(&context, &code, size_limit, block);
    graph->out_of_memory |= status == PTEDGE_ERROR_MEMORY;
    /* Where any other block ends depends on the code that follows it too. */
    if (graph->image && block_ends_in_branch(block))
        block->region =
            (uint8_t)regions_add(&graph->regions, graph->image, context.space, &code, block->size);
    return status;
}

static bool same_shape(const struct block *a, const struct block *b)
{
    return a->context == b->context && same_location(&a->start, &b->start) &&
           a->traced == b->traced && a->size == b->size && a->last_size == b->last_size &&
           a->count == b->count && a->kind == b->kind && a->direct == b->direct &&
           (!a->direct || a->target == b->target) && a->writes_cr3 == b->writes_cr3 &&
           a->loads_vmcs == b->loads_vmcs && a->enters_vm == b->enters_vm;
}

static uint32_t note_current(struct graph *graph, uint32_t block)
{
    if (graph->regions.suspects && ARRAY_COVER(graph->checked, graph->blocks.count))
        graph->checked.items[block] = graph->regions.epoch;
    return block;
}

bool graph_check_block(struct graph *graph, uint32_t block)
{
    const struct block *known = &graph->blocks.items[block];
    struct block fresh;

    read_block(graph, known->context, known->start.address, SIZE_MAX, &fresh);
    return same_shape(known, &fresh) && note_current(graph, block);
}

uint32_t graph_block(struct graph *graph, uint32_t context, uint64_t address)
{
    /* Blocks that are near each other are met together, so they share the index's cache lines. */
    uint32_t hash =
        index_hash(address / 64, context) + (uint32_t)(address % 64 / 8 | address << 29);
    struct index_search search = index_search(&graph->block_index, hash);
    struct block block;
    uint32_t id;

    while ((id = index_next(&search)) && (graph->blocks.items[id].start.address != address ||
                                          graph->blocks.items[id].context != context))
        ;
    if (id && !graph_is_suspect(graph, id))
        return id;
    read_block(graph, context, address, SIZE_MAX, &block);
    if (!block.context)
        return 0;
    /* An address may have had thousands of blocks, so all but the first are found by shape. */
    if (id) {
        hash += index_hash(block.target + block.start.offset + ((uint64_t)block.count << 48),
                           (uintptr_t)block.start.module + block.size * 256U + block.kind);
        for (search = index_search(&graph->block_index, hash); id; id = index_next(&search))
            if (same_shape(&graph->blocks.items[id], &block))
                return note_current(graph, id);
    }
    id = add_item(graph, ARRAY_RESERVE(graph->blocks, 2), &graph->blocks.count, &graph->block_index,
                  hash);
    if (!id)
        return 0;
    graph->blocks.items[id] = block;
    return note_current(graph, id);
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
    uint64_t at = block->start.address;
    uint16_t count = 0;

    /* The same bytes may have been added again since, in several sections. */
    for (struct block piece; at < address; at = block_end(&piece), count += piece.count) {
        read_block(graph, block->context, at, address - at, &piece);
        if (!piece.count)
            return 0;
    }
    return at == address ? count : 0;
}

bool graph_has_instruction(struct graph *graph, uint32_t block, uint64_t address)
{
    const struct block *known = &graph->blocks.items[block];
    uint64_t distance = address - known->start.address;
    /* A block's shape does not say where its instructions start. */
    bool is_kept = distance < 64 && !(graph->regions.suspects >> known->region & 1) &&
                   ARRAY_COVER(graph->starts, graph->blocks.count);

    if (is_kept && (graph->starts.items[block] | 1) >> distance & 1)
        return true;
    if (distance && !instructions_before(graph, known, address))
        return false;
    if (is_kept)
        graph->starts.items[block] |= UINT64_C(1) << distance;
    return true;
}

bool graph_check_link(struct graph *graph, uint32_t link)
{
    const struct link *known = &graph->links.items[link];

    return (!known->to || graph_block_is_current(graph, known->to)) &&
           (known->kind != LINK_PARTIAL ||
            graph_has_instruction(graph, known->from, known->target));
}

/* Fills in `count` and `to`. False if there is no such link. */
static bool complete_link(struct graph *graph, struct link *link)
{
    if (link->kind == LINK_PARTIAL) {
        link->count = instructions_before(graph, &graph->blocks.items[link->from], link->target);
        if (!link->count)
            return false;
    } else if (link->kind < LINK_PARTIAL) {
        link->count = graph->blocks.items[link->from].count;
    }
    return link->kind == LINK_LEAVE || link->kind == LINK_STOP || link->kind == LINK_FORGET ||
           (link->to = graph_block(graph, link->context, link->target));
}

static uint32_t add_link(struct graph *graph, struct link link, struct index *index, uint32_t hash)
{
    uint32_t id = add_item(graph, ARRAY_RESERVE(graph->links, 2), &graph->links.count, index, hash);

    if (id)
        graph->links.items[id] = link;
    return id;
}

/* With no `to`, any will do. */
static inline uint32_t find_link(const struct graph *graph, const struct link *wanted,
                                 uint32_t hash)
{
    struct index_search search = index_search(&graph->link_index, hash);
    uint32_t id;

    while ((id = index_next(&search))) {
        const struct link *link = &graph->links.items[id];
        if (link->target == wanted->target && link->from == wanted->from &&
            link->context == wanted->context && link->kind == wanted->kind &&
            (!wanted->to || link->to == wanted->to))
            break;
    }
    return id;
}

uint32_t graph_link(struct graph *graph, enum link_kind kind, uint32_t from, uint32_t context,
                    uint64_t target)
{
    struct link link = {.target = target, .from = from, .context = context, .kind = (uint8_t)kind};
    uint32_t hash = index_hash(target, (uint64_t)from << 32 | context << 4 | kind);
    uint32_t id = find_link(graph, &link, hash);

    if (id && graph_link_is_current(graph, id))
        return id;
    if (!complete_link(graph, &link))
        return 0;
    /* Links to other code at the same address are found by their block. */
    if (id && (id = find_link(graph, &link, hash += index_hash(link.to, 0))))
        return id;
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
    /* The first is kept in the block alone. */
    uint32_t id = block->link[to_target]
                      ? graph_link(graph, link.kind, from, link.context, link.target)
                  : complete_link(graph, &link) ? add_link(graph, link, NULL, 0)
                                                : 0;

    if (id) {
        graph->blocks.items[from].link[to_target] = id;
        graph->blocks.items[from].next[to_target] = graph->links.items[id].to;
    }
    return id;
}
