#include "report/baseline.h"

#include <inttypes.h>
#include <string.h>

/* By range, as two sets of traces may split the same code differently. */
static bool was_covered(const struct old_module *old, uint64_t address)
{
    uint32_t i = INDEX_BELOW(old->blocks, address);
    return i < old->blocks.count &&
           address - old->blocks.items[i].address < old->blocks.items[i].size;
}

static void compare_function(const struct old_module *old, uint64_t old_address,
                             struct module *module, uint32_t index)
{
    const struct function *function = &module->cfg.functions.items[index];
    struct coverage_totals *totals = &module->functions[index].totals;
    for (uint32_t i = function->first_block; i < function->first_block + function->block_count;
         i++) {
        uint64_t offset = module->cfg.blocks.items[i].address - function->address;
        bool before = was_covered(old, old_address + offset), now = module->blocks[i].hits != 0;
        module->blocks[i].change = before == now ? CHANGE_NONE : now ? CHANGE_GAINED : CHANGE_LOST;
        totals->gained += now && !before;
        totals->lost += before && !now;
    }
    module->totals.gained += totals->gained;
    module->totals.lost += totals->lost;
}

static void compare_same_build(const struct old_module *old, struct module *module)
{
    const struct cfg *cfg = &module->cfg;
    for (uint32_t i = 0; i < cfg->functions.count; i++)
        compare_function(old, cfg->functions.items[i].address, module, i);
    /* Some code is found only by running it. */
    for (uint32_t i = 0; i < old->blocks.count; i++) {
        uint64_t address = old->blocks.items[i].address;
        uint32_t below = INDEX_BELOW(cfg->blocks, address);
        module->totals.lost += below == NO_INDEX || address - cfg->blocks.items[below].address >=
                                                        cfg->blocks.items[below].size;
    }
}

/* The one function with this name, or NULL. */
static const struct old_function *find_function(const struct old_module *old, char *name)
{
    const struct old_function key = {.name = name}, *first = old->functions.items;
    uint32_t count = old->functions.count;
    const struct old_function *found =
        count ? bsearch(&key, first, count, sizeof key, compare_old_functions) : NULL;
    if (!found || (found > first && compare_old_functions(found - 1, &key) == 0) ||
        (found + 1 < first + count && compare_old_functions(found + 1, &key) == 0))
        return NULL;
    return found;
}

static void compare_other_build(const struct report *report, const struct old_module *old,
                                struct module *module)
{
    const struct cfg *cfg = &module->cfg;
    uint32_t compared = 0;
    for (uint32_t i = 0; i < cfg->functions.count; i++) {
        const struct function *function = &cfg->functions.items[i];
        char name[TEXT_SIZE];
        const struct old_function *before =
            function->symbol ? find_function(old, listing_function(function, name)) : NULL;
        if (!before || before->size != function_size(cfg, function))
            continue;
        compare_function(old, before->address, module, i);
        compared++;
    }
    report->warn("%s is another build than in the baseline; only the %" PRIu32 " of its %" PRIu32
                 " functions that kept their symbol and size are compared",
                 module->name, compared, cfg->functions.count);
}

/* The same build if the baseline has it, and else one with the same name. */
static struct old_module *match_module(struct baseline *baseline, const struct module *module)
{
    struct old_module *match = NULL;
    for (uint32_t i = 0; i < baseline->modules.count; i++) {
        struct old_module *old = &baseline->modules.items[i];
        if (old->identity == module->identity)
            return old;
        if (!old->matched && strcmp(old->name, module->name) == 0)
            match = old;
    }
    return match;
}

void baseline_compare(struct baseline *baseline, struct report *report)
{
    report->baseline = baseline->path;
    for (uint32_t i = 0; i < report->modules.count; i++) {
        struct module *module = report->modules.items[i];
        struct old_module none = {.identity = module->identity};
        struct old_module *old = match_module(baseline, module);
        if (!old)
            old = &none;
        old->matched = true;
        if (old->identity == module->identity)
            compare_same_build(old, module);
        else
            compare_other_build(report, old, module);
        report->totals.gained += module->totals.gained;
        report->totals.lost += module->totals.lost;
    }
    for (uint32_t i = 0; i < baseline->modules.count; i++) {
        const struct old_module *old = &baseline->modules.items[i];
        if (old->matched || !old->blocks.count)
            continue;
        report->warn("%s is only in the baseline; its %" PRIu32 " covered blocks count as lost",
                     old->name, old->blocks.count);
        report->totals.lost += old->blocks.count;
    }
}
