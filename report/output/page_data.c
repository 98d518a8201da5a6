#include "report/output/page_data.h"

#include <inttypes.h>

#define LENGTH_OF_CASES 2000

static void write_input(struct json_writer *json, uint32_t input)
{
    json_integer(json, NULL, input == NO_INDEX ? -1 : (int64_t)input);
}

static void write_instructions(struct json_writer *json, const struct module *module,
                               uint32_t index)
{
    const struct basic_block *block = &module->cfg.blocks.items[index];
    uint64_t address = block->address;
    char text[TEXT_SIZE];
    json_open(json, NULL, '[');
    for (unsigned i = 0, size; i < block->instructions; i++, address += size) {
        json_text(json, NULL, listing_instruction(&module->cfg, address, &size, text));
        json_count(json, NULL, size);
        if (module->blocks[index].uneven)
            json_count(json, NULL, counts_hits(&module->counts, address));
    }
    json_close(json, ']');
}

static bool leads_to(const void *target, const struct switch_case *it)
{
    return it->target == *(const uint64_t *)target;
}

static void write_ways(struct page_data *data, const struct basic_block *block)
{
    struct json_writer *json = &data->json;
    const struct cfg *cfg = &data->module->cfg;
    char cases[TEXT_SIZE];
    json_open(json, NULL, '[');
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const struct successor *way = &cfg->successors.items[block->first_successor + i];
        uint64_t target = cfg->blocks.items[way->block].address;
        json_open(json, NULL, '[');
        json_count(json, NULL, way->kind);
        json_integer(json, NULL, (int64_t)(target - block->address - block->size));
        json_count(json, NULL, successor_hits(data->module, block, way));
        if (listing_cases(cfg, block, leads_to, &target, LENGTH_OF_CASES, cases))
            json_text(json, NULL, cases);
        json_close(json, ']');
    }
    json_close(json, ']');
}

static void write_link(struct json_writer *json, const struct module_link *link)
{
    json_open(json, NULL, '[');
    json_count(json, NULL, link->module);
    json_address(json, NULL, link->to);
    json_count(json, NULL, link->hits);
    json_close(json, ']');
}

/* Small numbers that repeat compress best, so each address counts from the end of a block. */
static void write_block(struct page_data *data, uint32_t index, uint64_t previous_end)
{
    struct json_writer *json = &data->json;
    const struct module *module = data->module;
    const struct basic_block *block = &module->cfg.blocks.items[index];
    const struct block_coverage *coverage = &module->blocks[index];
    char source[TEXT_SIZE];
    json_open(json, NULL, '[');
    json_integer(json, NULL, (int64_t)(block->address - previous_end));
    json_count(json, NULL, coverage->hits);
    write_input(json, coverage->first_input);
    json_integer(json, NULL,
                 coverage->change | coverage->uneven << 2 | block_is_decision(module, block) << 3 |
                     (block->kind == PTEDGE_CLASS_CALL) << 4);
    json_text(json, NULL, debug_info_place(&module->debug, block->address, source));
    write_instructions(json, module, index);
    write_ways(data, block);
    for (const struct module_link *link = NULL; (link = links_next(&data->links, block, link));)
        write_link(json, link);
    json_close(json, ']');
}

void page_data_code(struct page_data *data, uint32_t function)
{
    const struct cfg *cfg = &data->module->cfg;
    const struct function *it = &cfg->functions.items[function];
    uint64_t end = it->address;
    char key[16];
    sprintf(key, "%" PRIu32, function);
    json_open(&data->json, key, '[');
    for (uint32_t i = it->first_block; i < it->first_block + it->block_count; i++) {
        write_block(data, i, end);
        end = cfg->blocks.items[i].address + cfg->blocks.items[i].size;
    }
    json_close(&data->json, ']');
}

/* For each input that reached blocks of the function first: how many, and the lowest. */
static void write_finds(struct page_data *data, const struct function *function)
{
    const struct module *module = data->module;
    uint32_t first = function->first_block, end = first + function->block_count;
    json_open(&data->json, NULL, '[');
    for (uint32_t i = first; i < end; i++)
        if (module->blocks[i].first_input != NO_INDEX)
            data->new_blocks[module->blocks[i].first_input]++;
    for (uint32_t i = first; i < end; i++) {
        uint32_t input = module->blocks[i].first_input;
        if (input == NO_INDEX || !data->new_blocks[input])
            continue;
        json_count(&data->json, NULL, input);
        json_count(&data->json, NULL, data->new_blocks[input]);
        json_count(&data->json, NULL, module->cfg.blocks.items[i].address - function->address);
        data->new_blocks[input] = 0;
    }
    json_close(&data->json, ']');
}

/* A stub leads to another module, or to a function that its own exports. */
static void write_stub_target(struct page_data *data, const struct function *stub)
{
    const struct module *module = data->module;
    const struct module_link *link =
        links_next(&data->links, &module->cfg.blocks.items[stub->first_block], NULL);
    struct module_link own = {.to = binary_stub_slot(module->binary, stub->address)->target,
                              .module = data->links.indexes.items[module->number] - 1};
    if (link || own.to)
        write_link(&data->json, link ? link : &own);
}

static void write_function(struct page_data *data, uint32_t index)
{
    struct json_writer *json = &data->json;
    const struct module *module = data->module;
    const struct function *function = &module->cfg.functions.items[index];
    const struct coverage_totals *totals = &module->functions[index].totals;
    const uint64_t counts[] = {function_size(&module->cfg, function),
                               totals->blocks.total,
                               totals->directions.total,
                               totals->blocks.covered,
                               totals->directions.covered,
                               module->blocks[function->first_block].hits,
                               totals->gained,
                               totals->lost};
    char name[TEXT_SIZE];
    json_open(json, NULL, '[');
    json_address(json, NULL, function->address);
    json_text(json, NULL, function->symbol ? listing_function(function, name) : NULL);
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        json_count(json, NULL, counts[i]);
    write_finds(data, function);
    if (function->is_stub)
        write_stub_target(data, function);
    json_close(json, ']');
}

static void write_frontier_branch(struct json_writer *json, const struct frontier_branch *branch)
{
    const struct module *module = branch->module;
    const struct basic_block *block = &module->cfg.blocks.items[branch->block];
    char text[TEXT_SIZE];
    json_open(json, NULL, '[');
    json_address(json, NULL, block_last_address(block));
    json_text(json, NULL, listing_condition(&module->cfg, block, text));
    json_text(json, NULL, debug_info_place(&module->debug, block_last_address(block), text));
    json_text(json, NULL, frontier_verdict(branch, text));
    json_count(json, NULL, branch->behind);
    json_flag(json, NULL, branch->at_least);
    json_count(json, NULL, module->blocks[branch->block].hits);
    write_input(json, module->blocks[branch->block].first_input);
    json_dependence(json, NULL, branch->dependence);
    json_text(json, NULL, frontier_seen(branch, text));
    json_text(json, NULL, branch->wanted);
    json_close(json, ']');
}

void page_data_lists(struct page_data *data)
{
    const struct report *report = data->report;
    json_open(&data->json, "functions", '[');
    for (uint32_t i = 0; i < data->module->cfg.functions.count; i++)
        write_function(data, i);
    json_close(&data->json, ']');
    json_open(&data->json, "frontier", '[');
    for (uint32_t i = 0; i < report->frontier.count; i++)
        if (report->frontier.items[i].module == data->module)
            write_frontier_branch(&data->json, &report->frontier.items[i]);
    json_close(&data->json, ']');
}
