/* Sets the counts against the recovered code, and adds them up. */
#include "report/versions.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool block_is_decision(const struct module *module, const struct basic_block *block)
{
    if (block->kind != PTEDGE_CLASS_CONDITIONAL || block->successor_count != 2)
        return false;
    const struct successor *ways = &module->cfg.successors.items[block->first_successor];
    return ways[0].block != ways[1].block;
}

uint64_t successor_hits(const struct module *module, const struct basic_block *block,
                        const struct successor *successor)
{
    const struct cfg *cfg = &module->cfg;
    uint64_t from = block_last_address(block), to = cfg->blocks.items[successor->block].address;
    uint64_t hits = counts_hits(&module->counts, from);
    struct x86_instruction last;
    if (!hits || !binary_decode(module->binary, from, &last))
        return 0;
    if (last.kind == PTEDGE_CLASS_CONDITIONAL ||
        (successor->kind != SUCCESSOR_NEXT && !last.direct))
        return counts_branch_hits(&module->counts, from, to);
    uint64_t arrived = counts_hits(&module->counts, to);
    return successor->kind == SUCCESSOR_NEXT && arrived < hits ? arrived : hits;
}

bool block_next_span(const struct module *module, const struct basic_block *block,
                     struct block_span *span)
{
    uint64_t address = span->size ? span->address + span->size : block->address;
    *span = (struct block_span){.address = address, .hits = counts_hits(&module->counts, address)};
    struct x86_instruction instruction;
    while (address - block->address < block->size &&
           counts_hits(&module->counts, address) == span->hits &&
           binary_decode(module->binary, address, &instruction)) {
        address += instruction.size;
        span->size += instruction.size;
        span->instructions++;
    }
    return span->size != 0;
}

static void add_share(struct coverage_share *sum, uint64_t covered, uint64_t total)
{
    sum->covered += covered;
    sum->total += total;
}

static void add_totals(struct coverage_totals *sum, const struct coverage_totals *more)
{
    add_share(&sum->functions, more->functions.covered, more->functions.total);
    add_share(&sum->blocks, more->blocks.covered, more->blocks.total);
    add_share(&sum->instructions, more->instructions.covered, more->instructions.total);
    add_share(&sum->directions, more->directions.covered, more->directions.total);
}

static struct block_coverage cover_block(const struct module *module,
                                         const struct basic_block *block,
                                         struct coverage_totals *totals)
{
    struct block_coverage coverage = {.first_input = NO_INDEX};
    for (struct block_span span = {0}; block_next_span(module, block, &span);) {
        const struct instruction_count *ran = counts_find(&module->counts, span.address);
        coverage.uneven = span.size != block->size;
        if (span.hits > coverage.hits)
            coverage.hits = span.hits;
        if (ran && ran->first_input < coverage.first_input)
            coverage.first_input = ran->first_input;
        add_share(&totals->instructions, ran ? span.instructions : 0, span.instructions);
    }
    add_share(&totals->blocks, coverage.hits != 0, 1);
    for (uint32_t i = 0; block_is_decision(module, block) && i < block->successor_count; i++) {
        const struct successor *way = &module->cfg.successors.items[block->first_successor + i];
        add_share(&totals->directions, successor_hits(module, block, way) != 0, 1);
    }
    return coverage;
}

static struct function_coverage cover_function(struct report *report, struct module *module,
                                               const struct function *function)
{
    struct function_coverage coverage = {.first_input = NO_INDEX};
    for (uint32_t i = function->first_block; i < function->first_block + function->block_count;
         i++) {
        module->blocks[i] = cover_block(module, &module->cfg.blocks.items[i], &coverage.totals);
        uint32_t input = module->blocks[i].first_input;
        if (input != NO_INDEX)
            report->inputs.items[input].new_blocks++;
        if (input < coverage.first_input)
            coverage.first_input = input;
    }
    add_share(&coverage.totals.functions, coverage.first_input != NO_INDEX, 1);
    return coverage;
}

static bool read_debug_info(const struct report *report, struct module *module, struct error *error)
{
    if (module->original && module->original->cfg.blocks.count)
        return version_borrow_names(module) || error_no_memory(error);
    if (!module->path ||
        debug_info_read(&module->debug, module->binary, module->path, report->debug_dir, error))
        return true;
    if (error->code != ERROR_NO_MEMORY)
        report->warn("%s, so the report has no source lines for it", error->text);
    return error->code != ERROR_NO_MEMORY;
}

static bool analyse_module(struct report *report, struct module *module, struct error *error)
{
    char name[TEXT_SIZE];
    if (module->known_as)
        PRINTABLE(basename(module->known_as), name);
    else
        sprintf(name, "code_%" PRIx64, module->binary->code.items[0].address);
    if (module->counts.left_code)
        report->warn("%s ran code that %s; that is left out", name,
                     module->known_as && !module->path ? "was not kept"
                                                       : "its file does not hold as code");
    const struct cfg *cfg = &module->cfg;
    if (!read_debug_info(report, module, error) ||
        !counts_recover(&module->counts, module->binary, &module->cfg, error))
        return false;
    if (!(module->name = strdup(name)) ||
        !(module->blocks = calloc(cfg->blocks.count + 1, sizeof *module->blocks)) ||
        !(module->functions = calloc(cfg->functions.count + 1, sizeof *module->functions)))
        return error_no_memory(error);
    for (uint32_t i = 0; i < cfg->functions.count; i++) {
        module->functions[i] = cover_function(report, module, &cfg->functions.items[i]);
        add_totals(&module->totals, &module->functions[i].totals);
    }
    add_totals(&report->totals, &module->totals);
    return true;
}

static void free_module(struct module *module)
{
    free(module->functions);
    free(module->blocks);
    cfg_free(&module->cfg);
    debug_info_free(&module->debug);
    counts_free(&module->counts);
    ARRAY_FREE(module->versions.later);
    ARRAY_FREE(module->versions.open_ends);
    index_free(&module->versions.open_end_index);
    binary_free(module->binary);
    free(module->name);
    free(module->build_id);
    free(module->known_as);
    free(module->path);
    free(module);
}

static int compare_modules(const void *left, const void *right)
{
    const struct module *a = *(struct module *const *)left, *b = *(struct module *const *)right;
    if (a->totals.blocks.covered != b->totals.blocks.covered)
        return COMPARE(b->totals.blocks.covered, a->totals.blocks.covered);
    int order = strverscmp(a->name, b->name);
    return order ? order : COMPARE(a->identity, b->identity);
}

bool report_analyse(struct report *report, struct error *error)
{
    bool fine = true;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < report->modules.count; i++) {
        struct module *module = report->modules.items[i];
        if (module->binary && module->binary->code.count)
            fine = fine && analyse_module(report, module, error);
        else if (module->counts.left_code)
            report->warn("code ran that is in no ELF file; it is left out unless --raw gives it");
    }
    for (uint32_t i = 0; i < report->modules.count; i++) {
        struct module *module = report->modules.items[i];
        if (fine && module->cfg.blocks.count)
            report->modules.items[kept++] = module;
        else
            free_module(module);
    }
    report->modules.count = kept;
    SORT(report->modules, compare_modules);
    for (uint32_t i = 0; i < report->inputs.count; i++) {
        report->outcomes[report->inputs.items[i].outcome]++;
        report->incomplete_inputs += report->inputs.items[i].incomplete;
    }
    return fine && (report_find_frontier(report) || error_no_memory(error));
}

void report_free(struct report *report)
{
    for (uint32_t i = 0; i < report->modules.count; i++)
        free_module(report->modules.items[i]);
    for (uint32_t i = 0; i < report->inputs.count; i++)
        free(report->inputs.items[i].path);
    ARRAY_FREE(report->modules);
    index_free(&report->module_index);
    ARRAY_FREE(report->inputs);
    for (uint32_t i = 0; i < report->frontier.count; i++) {
        for (unsigned k = 0; k < VALUES_SHOWN; k++)
            free(report->frontier.items[i].seen[k]);
        free(report->frontier.items[i].wanted);
    }
    ARRAY_FREE(report->frontier);
    triage_free(&report->triage);
}
