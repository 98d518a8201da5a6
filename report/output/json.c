/* The JSON report. docs/reports.md defines it; report/baseline.c reads it. */
#include "report/output/json_stream.h"
#include "report/output/output.h"

static json_t *input_value(const struct report *report, uint32_t input)
{
    return text_value(input == NO_INDEX ? NULL : report->inputs.items[input].path);
}

static json_t *function_value(const struct report *report, const struct module *module,
                              uint32_t index)
{
    const struct function *function = &module->cfg.functions.items[index];
    const struct function_coverage *coverage = &module->functions[index];
    return json_pack("{so so ss so so so so}", "address", address_value(function->address), "size",
                     count_value(function_size(&module->cfg, function)), "name", coverage->name,
                     "symbol", text_value(function->symbol), "hits",
                     count_value(module->blocks[function->first_block].hits), "first_input",
                     input_value(report, coverage->first_input), "totals",
                     totals_value(report, &coverage->totals));
}

static void append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) != 0)
        out_of_memory();
}

static json_t *parts_value(const struct module *module, const struct basic_block *block)
{
    json_t *parts = json_array();
    for (struct part part = {0}; block_next_part(module, block, &part);)
        append(parts, json_pack("{so so so so}", "address", address_value(part.address), "size",
                                count_value(part.size), "instructions",
                                count_value(part.instructions), "hits", count_value(part.hits)));
    return parts;
}

/* NULL unless the block ends in a choice: a conditional branch, or an indirect jump or call. */
static json_t *branches_value(const struct module *module, const struct basic_block *block)
{
    const struct cfg *cfg = &module->cfg;
    struct x86_instruction last;
    json_t *branches = NULL;
    if (!binary_decode(module->binary, block_last_address(block), &last))
        return NULL;
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const struct successor *way = &cfg->successors.items[block->first_successor + i];
        if (!block_is_decision(module, block) && (last.direct || way->kind == SUCCESSOR_NEXT))
            continue;
        if (!branches)
            branches = json_array();
        append(branches,
               json_pack("{so so}", "to", address_value(cfg->blocks.items[way->block].address),
                         "hits", count_value(successor_hits(module, block, way))));
    }
    return branches;
}

static json_t *block_value(const struct report *report, const struct module *module, uint32_t index)
{
    static const char *const changes[] = {[CHANGE_GAINED] = "gained", [CHANGE_LOST] = "lost"};
    const struct basic_block *block = &module->cfg.blocks.items[index];
    const struct block_coverage *coverage = &module->blocks[index];
    return json_pack(
        "{so so so so so so so* so* ss*}", "address", address_value(block->address), "size",
        count_value(block->size), "instructions", count_value(block->instructions), "function",
        address_value(module->cfg.functions.items[block->function].address), "hits",
        count_value(coverage->hits), "first_input", input_value(report, coverage->first_input),
        "branches", branches_value(module, block), "parts",
        coverage->uneven ? parts_value(module, block) : NULL, "change", changes[coverage->change]);
}

static json_t *frontier_value(const struct frontier_branch *branch)
{
    static const char *const ways[] = {[SUCCESSOR_NEXT] = "fall-through",
                                       [SUCCESSOR_TAKEN] = "jump",
                                       [SUCCESSOR_INDIRECT] = "cases"};
    const struct module *module = branch->module;
    const struct basic_block *blocks = module->cfg.blocks.items, *block = &blocks[branch->block];
    return json_pack("{ss ss so ss so so sb}", "module", module->name, "function",
                     module->functions[block->function].name, "address",
                     address_value(block_last_address(block)), "missed", ways[branch->missed.kind],
                     "to", address_value(blocks[branch->missed.block].address), "blocks_behind",
                     count_value(branch->behind), "at_least", branch->at_least);
}

static void write_module(const struct report *report, const struct module *module, FILE *out)
{
    put_members(out, module_value(report, module));
    fputs(",\n\"functions\":[", out);
    for (uint32_t i = 0; i < module->cfg.functions.count; i++)
        put_item(out, i, function_value(report, module, i));
    fputs("],\n\"blocks\":[", out);
    for (uint32_t i = 0; i < module->cfg.blocks.count; i++)
        put_item(out, i, block_value(report, module, i));
    fputs("]}", out);
}

void write_json(const struct report *report, FILE *out)
{
    put_members(out, overview_value(report));
    put_notable_inputs(out, report);
    fputs(",\n\"frontier\":[", out);
    for (uint32_t i = 0; i < report->frontier.count; i++)
        put_item(out, i, frontier_value(&report->frontier.items[i]));
    fputs("],\n\"modules\":[", out);
    for (uint32_t i = 0; i < report->modules.count; i++) {
        fputs(i ? ",\n" : "\n", out);
        write_module(report, report->modules.items[i], out);
    }
    fputs("]}\n", out);
}
