/* The JSON report. docs/reports.md defines it; report/baseline_read.c reads it. */
#include "report/baseline.h"
#include "report/output/json_writer.h"
#include "report/output/output.h"

static void open_line(struct json_writer *json, const char *key, char bracket)
{
    json->starts_line = true;
    json_open(json, key, bracket);
}

static void write_share(struct json_writer *json, const char *key, struct coverage_share share)
{
    json_open(json, key, '{');
    json_count(json, "covered", share.covered);
    json_count(json, "total", share.total);
    json_close(json, '}');
}

static void write_totals(struct json_writer *json, const struct report *report,
                         const struct coverage_totals *totals)
{
    json_open(json, "totals", '{');
    write_share(json, "functions", totals->functions);
    write_share(json, "blocks", totals->blocks);
    write_share(json, "instructions", totals->instructions);
    write_share(json, "directions", totals->directions);
    if (report->baseline) {
        json_count(json, "gained", totals->gained);
        json_count(json, "lost", totals->lost);
    }
    json_close(json, '}');
}

/* The inputs that reached something first, or that did not end well. */
static void write_notable_inputs(struct json_writer *json, const struct report *report)
{
    static const char *const outcomes[OUTCOME_COUNT] = {"exited", "crashed", "hung", "skipped"};
    open_line(json, "notable_inputs", '[');
    for (uint32_t i = 0; i < report->inputs.count; i++) {
        const struct report_input *input = &report->inputs.items[i];
        if (!input->new_blocks && input->outcome == OUTCOME_EXITED && !input->incomplete)
            continue;
        open_line(json, NULL, '{');
        json_count(json, "index", i);
        json_text(json, "path", input->path);
        json_count(json, "new_blocks", input->new_blocks);
        json_text(json, "outcome", outcomes[input->outcome]);
        json_flag(json, "incomplete", input->incomplete);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_overview(struct json_writer *json, const struct report *report)
{
    json_text(json, "format", JSON_FORMAT);
    json_count(json, "version", JSON_VERSION);
    json_text(json, "ptedge", ptedge_version());
    json_text(json, "title", report->title);
    json_text(json, "source", report->source);
    json_text(json, "baseline", report->baseline);
    json_open(json, "inputs", '{');
    json_count(json, "total", report->inputs.count);
    json_count(json, "crashed", report->outcomes[OUTCOME_CRASHED]);
    json_count(json, "hung", report->outcomes[OUTCOME_HUNG]);
    json_count(json, "skipped", report->outcomes[OUTCOME_SKIPPED]);
    json_count(json, "incomplete", report->incomplete_inputs);
    json_close(json, '}');
    write_totals(json, report, &report->totals);
    write_notable_inputs(json, report);
}

void json_module_overview(struct json_writer *json, const struct report *report,
                          const struct module *module)
{
    json_text(json, "name", module->name);
    json_text(json, "path", module->path);
    json_text(json, "build_id", module->build_id);
    json_address(json, "identity", module->identity);
    write_totals(json, report, &module->totals);
}

static void write_first_input(struct json_writer *json, const struct report *report, uint32_t input)
{
    json_text(json, "first_input", input == NO_INDEX ? NULL : report->inputs.items[input].path);
}

static void write_function(struct json_writer *json, const struct report *report,
                           const struct module *module, uint32_t index)
{
    const struct function *function = &module->cfg.functions.items[index];
    char name[TEXT_SIZE];
    open_line(json, NULL, '{');
    json_address(json, "address", function->address);
    json_count(json, "size", function_size(&module->cfg, function));
    json_text(json, "name", listing_function(function, name));
    json_text(json, "symbol", function->symbol);
    json_count(json, "hits", module->blocks[function->first_block].hits);
    write_first_input(json, report, module->functions[index].first_input);
    write_totals(json, report, &module->functions[index].totals);
    json_close(json, '}');
}

static void write_spans(struct json_writer *json, const struct module *module,
                        const struct basic_block *block)
{
    json_open(json, "parts", '[');
    for (struct block_span span = {0}; block_next_span(module, block, &span);) {
        json_open(json, NULL, '{');
        json_address(json, "address", span.address);
        json_count(json, "size", span.size);
        json_count(json, "instructions", span.instructions);
        json_count(json, "hits", span.hits);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_cases(struct json_writer *json, const struct cfg *cfg,
                        const struct basic_block *block, uint64_t target)
{
    uint32_t count;
    const struct switch_case *cases = cfg_cases(cfg, block, &count);
    if (!count || !cases->is_value)
        return;
    json_open(json, "cases", '[');
    for (uint32_t i = 0; i < count; i++)
        if (cases[i].target == target)
            json_integer(json, NULL, cases[i].value);
    json_close(json, ']');
}

/* Only if the block ends in a choice: a conditional branch, or an indirect jump or call. */
static void write_branches(struct json_writer *json, const struct module *module,
                           const struct basic_block *block)
{
    const struct cfg *cfg = &module->cfg;
    struct x86_instruction last;
    unsigned written = 0;
    if (!binary_decode(module->binary, block_last_address(block), &last))
        return;
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const struct successor *way = &cfg->successors.items[block->first_successor + i];
        if (!block_is_decision(module, block) && (last.direct || way->kind == SUCCESSOR_NEXT))
            continue;
        if (!written++)
            json_open(json, "branches", '[');
        json_open(json, NULL, '{');
        json_address(json, "to", cfg->blocks.items[way->block].address);
        json_count(json, "hits", successor_hits(module, block, way));
        write_cases(json, cfg, block, cfg->blocks.items[way->block].address);
        json_close(json, '}');
    }
    if (written)
        json_close(json, ']');
}

static void write_block(struct json_writer *json, const struct report *report,
                        const struct module *module, uint32_t index)
{
    const struct basic_block *block = &module->cfg.blocks.items[index];
    const struct block_coverage *coverage = &module->blocks[index];
    open_line(json, NULL, '{');
    json_address(json, "address", block->address);
    json_count(json, "size", block->size);
    json_count(json, "instructions", block->instructions);
    json_address(json, "function", module->cfg.functions.items[block->function].address);
    json_count(json, "hits", coverage->hits);
    write_first_input(json, report, coverage->first_input);
    write_branches(json, module, block);
    if (coverage->uneven)
        write_spans(json, module, block);
    if (coverage->change)
        json_text(json, "change", coverage->change == CHANGE_GAINED ? "gained" : "lost");
    json_close(json, '}');
}

void json_dependence(struct json_writer *json, const char *key, enum dependence dependence)
{
    if (dependence == DEPENDENCE_UNKNOWN)
        json_text(json, key, NULL);
    else
        json_flag(json, key, dependence == DEPENDENCE_VARIES);
}

static void write_frontier_branch(struct json_writer *json, const struct frontier_branch *branch)
{
    static const char *const ways[] = {[SUCCESSOR_NEXT] = "fall-through",
                                       [SUCCESSOR_TAKEN] = "jump",
                                       [SUCCESSOR_INDIRECT] = "cases"};
    const struct cfg *cfg = &branch->module->cfg;
    const struct basic_block *block = &cfg->blocks.items[branch->block];
    char name[TEXT_SIZE];
    open_line(json, NULL, '{');
    json_text(json, "module", branch->module->name);
    json_text(json, "function", listing_function(&cfg->functions.items[block->function], name));
    json_address(json, "address", block_last_address(block));
    json_text(json, "missed", ways[branch->missed.kind]);
    json_address(json, "to", cfg->blocks.items[branch->missed.block].address);
    json_count(json, "blocks_behind", branch->behind);
    json_flag(json, "at_least", branch->at_least);
    json_dependence(json, "varies", branch->dependence);
    json_open(json, "seen", '[');
    for (unsigned i = 0; i < VALUES_SHOWN && branch->seen[i]; i++)
        json_text(json, NULL, branch->seen[i]);
    json_close(json, ']');
    json_text(json, "wanted", branch->wanted);
    json_close(json, '}');
}

static void write_module(struct json_writer *json, const struct report *report,
                         const struct module *module)
{
    open_line(json, NULL, '{');
    json_module_overview(json, report, module);
    open_line(json, "functions", '[');
    for (uint32_t i = 0; i < module->cfg.functions.count; i++)
        write_function(json, report, module, i);
    json_close(json, ']');
    open_line(json, "blocks", '[');
    for (uint32_t i = 0; i < module->cfg.blocks.count; i++)
        write_block(json, report, module, i);
    json_close(json, ']');
    json_close(json, '}');
}

bool write_json(const struct report *report, FILE *out, struct error *error)
{
    struct json_writer json;
    if (!json_start(&json, out, error))
        return false;
    json_open(&json, NULL, '{');
    json_overview(&json, report);
    open_line(&json, "frontier", '[');
    for (uint32_t i = 0; i < report->frontier.count; i++)
        write_frontier_branch(&json, &report->frontier.items[i]);
    json_close(&json, ']');
    open_line(&json, "modules", '[');
    for (uint32_t i = 0; i < report->modules.count; i++)
        write_module(&json, report, report->modules.items[i]);
    json_close(&json, ']');
    json_close(&json, '}');
    putc('\n', out);
    return json_finish(&json, error);
}
