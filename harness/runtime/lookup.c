#include "harness/runtime/lookup.h"

#include "harness/runtime/exits.h"
#include "harness/runtime/instruction.h"
#include "harness/runtime/links.h"
#include "harness/runtime/modules.h"
#include "harness/runtime/sightings.h"
#include "harness/runtime/translate.h"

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

struct scope scope_of(const struct mapping *mapping)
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

/* A jump that is the last thing written need not be there if its target comes next. */
static void drop_last_jump(struct exit *exit, const struct scope *scope)
{
    uint32_t jump = exit->site - 1;
    if (exit->site + 4 == cache.hot && cache.code[jump] == 0xe9 && !scope_is_generated(scope) &&
        scopes_equal(&cache.blocks[exit->block].scope, scope) &&
        !cache_find_point((uintptr_t)cache.code + jump) && !thread_next_other(NULL)) {
        cache.hot = jump;
        exit->site = 0;
    }
}

static struct translated_block *make_block(uint64_t address, const struct scope *scope,
                                           const struct way *way, const struct window *window)
{
    bool is_traced = module_is_traced(scope->module);
    uint32_t entry = way->kind < WAY_DIRECT ? links_write_entry(address, way->kind, is_traced) : 0;
    if (way->kind == WAY_DIRECT && !exit_lies_in(address, address + 1))
        drop_last_jump(way->exit, scope);
    struct translated_block *block = cache_add_block(address, scope);
    block->is_traced = is_traced;
    if (entry)
        block->entries[way->kind] = entry;
    translate(block, window);
    sightings_note_block(block);
    return block;
}

static void ready_way(struct way *way)
{
    if (way->kind != WAY_DIRECT)
        return;
    if (way->generation != cache.generation || !way->exit->site)
        way->exit = NULL;
    else if (way->exit->kind == EXIT_BRANCH)
        way->exit = translate_taken_branch(way->exit);
    if (!way->exit)
        way->kind = WAY_NONE;
}

struct translated_block *lookup_block(uint64_t address, struct way *way, uint64_t *fault)
{
    const struct mapping *mapping = code_at(address);
    *fault = address;
    if (!mapping)
        return NULL;
    cache_make_room();
    ready_way(way);
    struct scope scope = scope_of(mapping);
    struct translated_block *block = cache_find_block(address, &scope);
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

void lookup_link(const struct way *way, struct translated_block *block)
{
    if (exit_lies_in(block->address, block->address + 1))
        return;
    if (way->kind < WAY_DIRECT)
        links_add_indirect(block, way->kind);
    /* A direct branch into or out of traced code is rare, and needs packets from the dispatcher. */
    if (way->kind == WAY_DIRECT && cache.blocks[way->exit->block].is_traced == block->is_traced)
        links_add_direct(way->exit, block);
}
