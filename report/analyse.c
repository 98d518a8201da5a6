/* Sets the counts against the recovered code, and adds them up. */
#include "report/report.h"
#include "report/text.h"

#include <inttypes.h>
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

bool block_next_part(const struct module *module, const struct basic_block *block,
                     struct part *part)
{
    uint64_t address = part->size ? part->address + part->size : block->address;
    *part = (struct part){.address = address, .hits = counts_hits(&module->counts, address)};
    struct x86_instruction instruction;
    while (address - block->address < block->size &&
           counts_hits(&module->counts, address) == part->hits &&
           binary_decode(module->binary, address, &instruction)) {
        address += instruction.size;
        part->size += instruction.size;
        part->instructions++;
    }
    return part->size != 0;
}

static void add_share(struct share *sum, uint64_t covered, uint64_t total)
{
    sum->covered += covered;
    sum->total += total;
}

static void add_totals(struct totals *sum, const struct totals *part)
{
    add_share(&sum->functions, part->functions.covered, part->functions.total);
    add_share(&sum->blocks, part->blocks.covered, part->blocks.total);
    add_share(&sum->instructions, part->instructions.covered, part->instructions.total);
    add_share(&sum->directions, part->directions.covered, part->directions.total);
}

static struct block_coverage cover_block(const struct module *module,
                                         const struct basic_block *block, struct totals *totals)
{
    struct block_coverage coverage = {.first_input = NO_INDEX};
    for (struct part part = {0}; block_next_part(module, block, &part);) {
        const struct instruction_count *ran = counts_find(&module->counts, part.address);
        coverage.uneven = part.size != block->size;
        if (part.hits > coverage.hits)
            coverage.hits = part.hits;
        if (ran && ran->first_input < coverage.first_input)
            coverage.first_input = ran->first_input;
        add_share(&totals->instructions, ran ? part.instructions : 0, part.instructions);
    }
    add_share(&totals->blocks, coverage.hits != 0, 1);
    for (uint32_t i = 0; block_is_decision(module, block) && i < block->successor_count; i++) {
        const struct successor *way = &module->cfg.successors.items[block->first_successor + i];
        add_share(&totals->directions, successor_hits(module, block, way) != 0, 1);
    }
    return coverage;
}

static char *function_name(const struct function *function)
{
    if (!function->symbol)
        return text_format("sub_%" PRIx64, function->address);
    char *symbol = text_demangled(function->symbol);
    char *name = text_format("%s%s", symbol, function->is_stub ? "@plt" : "");
    free(symbol);
    return name;
}

static struct function_coverage cover_function(struct report *report, struct module *module,
                                               const struct function *function)
{
    struct function_coverage coverage = {.name = function_name(function), .first_input = NO_INDEX};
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

static void analyse_module(struct report *report, struct module *module)
{
    module->name = module->path
                       ? printable_copy(basename(module->known_as))
                       : text_format("code_%" PRIx64, module->binary->code.items[0].address);
    if (module->counts.left_code)
        warnx("%s ran code that its file does not hold as code; that is left out", module->name);
    struct error error;
    if (module->path &&
        !debug_info_read(&module->debug, module->binary, module->path, report->debug_dir, &error))
        errx(EXIT_FAILURE, "%s", error.text);
    module->cfg = counts_recover(&module->counts, module->binary);

    const struct cfg *cfg = &module->cfg;
    module->blocks = zeroed(cfg->blocks.count, sizeof *module->blocks);
    module->functions = zeroed(cfg->functions.count, sizeof *module->functions);
    for (uint32_t i = 0; i < cfg->functions.count; i++) {
        module->functions[i] = cover_function(report, module, &cfg->functions.items[i]);
        add_totals(&module->totals, &module->functions[i].totals);
    }
    add_totals(&report->totals, &module->totals);
}

static void free_module(struct module *module)
{
    for (uint32_t i = 0; i < module->cfg.functions.count; i++)
        free(module->functions[i].name);
    free(module->functions);
    free(module->blocks);
    cfg_free(&module->cfg);
    debug_info_free(&module->debug);
    counts_free(&module->counts);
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
    int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->identity, b->identity);
}

void report_analyse(struct report *report)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < report->modules.count; i++) {
        struct module *module = report->modules.items[i];
        if (module->binary && module->binary->code.count)
            analyse_module(report, module);
        else if (module->counts.left_code)
            warnx("code ran that is in no ELF file; it is left out unless --raw gives it");
        if (module->cfg.blocks.count)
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
    report_find_frontier(report);
}

void report_free(struct report *report)
{
    for (uint32_t i = 0; i < report->modules.count; i++)
        free_module(report->modules.items[i]);
    for (uint32_t i = 0; i < report->inputs.count; i++)
        free(report->inputs.items[i].path);
    ARRAY_FREE(report->modules);
    ARRAY_FREE(report->inputs);
    ARRAY_FREE(report->frontier);
}
