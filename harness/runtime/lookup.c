#include "harness/runtime/lookup.h"

#include "harness/runtime/instruction.h"
#include "harness/runtime/links.h"
#include "harness/runtime/modules.h"
#include "harness/runtime/translate.h"

static uint32_t lessons_learnt;

static const struct mapping *code_at(uint64_t address)
{
    const struct mapping *mapping = mapping_at(address);
    return mapping && mapping->protection & PROT_EXEC ? mapping : NULL;
}

static struct scope generated_scope(const struct mapping *mapping, bool is_volatile)
{
    return (struct scope){.start = mapping->origin,
                          .module = mapping->module,
                          .region =
                              mapping->module ? 0 : region_number(mapping->origin) & INT32_MAX,
                          .is_volatile = is_volatile};
}

static struct scope scope_of(const struct mapping *mapping)
{
    if (mapping_is_generated(mapping))
        return generated_scope(mapping, mapping_is_volatile(mapping));
    return (struct scope){.start = mapping->start, .end = mapping->end, .module = mapping->module};
}

/* Returns whether that is enough for the first instruction. */
static bool read_window(struct window *window, uint64_t address, uint64_t end)
{
    struct x86_instruction first;
    window->size = MIN(end - address, sizeof window->bytes);
    window->size -= gate_copy(window->bytes, (const void *)address, window->size);
    return window->size >= PTEDGE_INSTRUCTION_MAX_SIZE ||
           x86_decode(window->bytes, window->size, address, PTEDGE_MODE_64, &first) != PTEDGE_END;
}

static struct block *make_block(uint64_t address, const struct scope *scope, enum way way,
                                const struct window *window)
{
    bool is_traced = module_is_traced(scope->module);
    uint32_t entry = way == WAY_OTHER ? 0 : links_write_entry(address, way, is_traced);
    struct block *block = cache_add_block(address, scope);
    block->is_traced = is_traced;
    if (entry)
        block->entries[way] = entry;
    translate(block, window);
    return block;
}

struct block *lookup_block(uint64_t address, enum way way, uint64_t *fault)
{
    const struct mapping *mapping = code_at(address);
    *fault = address;
    if (!mapping)
        return NULL;
    cache_make_room();
    struct scope scope = scope_of(mapping);
    struct block *block = cache_find_block(address, &scope);
    if (block)
        return block;

    struct window window;
    if (read_window(&window, address, mapping->end))
        return make_block(address, &scope, way, &window);
    /* The instruction lies in two mappings, either of which may change. */
    bool is_whole = code_at(mapping->end) &&
                    read_window(&window, address, address + PTEDGE_INSTRUCTION_MAX_SIZE);
    *fault = address + window.size;
    if (!is_whole)
        return NULL;
    scope = generated_scope(mapping, true);
    block = cache_find_block(address, &scope);
    return block ? block : make_block(address, &scope, way, &window);
}

/* Only that is the same in all who share the lessons. */
static bool is_in_snapshot(uint64_t address)
{
    const struct mapping *mapping = code_at(address);
    return mapping && mapping->flags & MAPPING_ORIGINAL && !mapping_is_generated(mapping);
}

void lessons_record(uint64_t source, const struct block *block)
{
    if (is_in_snapshot(block->address))
        runtime.shared->lessons[runtime.shared->lesson_count++ % LESSON_COUNT] =
            (struct lesson){source, block->address};
}

void lessons_skip(void)
{
    lessons_learnt = runtime.shared->lesson_count;
}

static void link_exits(uint64_t source, struct block *block)
{
    const struct block *from = cache_find_block(source, &block->scope);
    for (uint32_t i = from ? from->first_exit : cache.exit_count;
         i < cache.exit_count && cache.exits[i].block == block_number(from); i++)
        if (cache.exits[i].site && cache.exits[i].address == block->address)
            links_add_direct(&cache.exits[i], block);
}

void lessons_learn(void)
{
    uint32_t count = runtime.shared->lesson_count;
    if (count - lessons_learnt > LESSON_COUNT)
        lessons_learnt = count - LESSON_COUNT;
    for (; lessons_learnt != count; lessons_learnt++) {
        struct lesson lesson = runtime.shared->lessons[lessons_learnt % LESSON_COUNT];
        enum way way = (enum way)MIN(lesson.source, WAY_OTHER);
        uint64_t fault;
        struct block *block =
            is_in_snapshot(lesson.target) ? lookup_block(lesson.target, way, &fault) : NULL;
        if (!block || scope_is_generated(&block->scope))
            continue;
        if (way == WAY_OTHER)
            link_exits(lesson.source, block);
        else
            links_add_indirect(block, way);
    }
}
