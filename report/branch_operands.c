/* Runs some inputs again to read what the frontier's branches compare, and so finds those that the
 * input has a say in. */
#include "base/clock.h"
#include "feedback/input.h"
#include "feedback/operands.h"
#include "report/branch_values.h"
#include "report/triage/code_files.h"

#include <sys/param.h>

#define MOST_INPUTS 256
#define MOST_FIRST_INPUTS 192
#define TIME_LIMIT (30 * NS_PER_SECOND)
#define HITS_OF_NEW_SITE 1

struct site_study {
    bool is_matched;
    struct site_values *values; /* NULL unless a branch of the frontier depends on it */
};

struct operand_study {
    struct report *report;
    struct operand_reader *reader;
    struct index branches;       /* by module and by the address that a site knows each by */
    struct site_values **chosen; /* for each branch */
    ARRAY(struct site_study) sites;
    ARRAY(uint8_t) budgets;
    comparison_list comparisons;
    input_buffer buffer;
};

/* A switch is known by its block, which follows the test of its bound. */
static uint64_t branch_address(const struct frontier_branch *branch)
{
    const struct basic_block *block = &branch->module->cfg.blocks.items[branch->block];

    return block_is_switch(block) ? block->address : block_last_address(block);
}

static uint32_t find_branch(const struct operand_study *study, struct ptedge_location at,
                            bool is_switch)
{
    struct index_search search =
        index_search(&study->branches, index_hash(at.module ? at.module->identity : 0, at.offset));

    for (uint32_t number; at.module && (number = index_next(&search));) {
        const struct frontier_branch *branch = &study->report->frontier.items[number - 1];
        if (branch->module->identity == at.module->identity &&
            branch_address(branch) == at.offset &&
            (branch->missed.kind == SUCCESSOR_INDIRECT) == is_switch)
            return number - 1;
    }
    return NO_INDEX;
}

/* Every call is a site, but few compare what their arguments point to. */
static bool calls_comparer(const struct module *module, uint64_t address)
{
    struct code_file file = {.binary = module->binary};
    const char *name = place_import((struct code_place){&file, address});
    struct x86_instruction call;

    if (!name && binary_decode(module->binary, address, &call) && call.direct) {
        const struct symbol *callee = binary_symbol_around(module->binary, call.target);
        name = callee ? callee->name : NULL;
    }
    return name && strcasestr(name, "cmp");
}

static bool link_site(struct operand_study *study, uint32_t number, uint32_t index)
{
    const struct site *site = operand_site(study->reader, number);
    struct site_values **values = &study->sites.items[number].values;

    if (index == NO_INDEX)
        return true;
    const struct site_values *rival = study->chosen[index];
    bool is_call = site->kind == COMPARES_ARGUMENTS;
    if (is_call && !calls_comparer(study->report->frontier.items[index].module, site->place.offset))
        return true;
    /* A comparison of strings says more than the test of its result. */
    if (rival && (rival->kind >= COMPARES_BYTES ||
                  (site_compares_numbers(site) && !(site->flags & PROBE_DECIDES))))
        return true;
    if (!*values && !(*values = calloc(1, sizeof **values)))
        return false;
    (*values)->kind = site->kind;
    (*values)->is_constant = site->flags & PROBE_CONSTANT;
    study->chosen[index] = *values;
    return true;
}

static bool match_site(struct operand_study *study, uint32_t number)
{
    const struct site *site = operand_site(study->reader, number);
    bool fine = true;

    for (unsigned i = 0; fine && i < site->branch_count; i++) {
        fine = link_site(study, number, find_branch(study, site->branches[i].at, false));
        if (fine && site->flags & PROBE_SWITCH)
            fine =
                link_site(study, number, find_branch(study, site->branches[i].not_taken, true)) &&
                link_site(study, number, find_branch(study, site->branches[i].taken, true));
    }
    study->sites.items[number].is_matched = true;
    study->budgets.items[number] = study->sites.items[number].values ? HITS_COMPARED : 0;
    return fine;
}

static bool match_sites(struct operand_study *study, bool *found_new)
{
    uint32_t known = study->budgets.count, count = operand_site_count(study->reader);

    if (!ARRAY_COVER(study->sites, count) || !ARRAY_COVER(study->budgets, count))
        return false;
    if (count > known)
        memset(study->budgets.items + known, HITS_OF_NEW_SITE, count - known);
    *found_new = false;
    for (uint32_t i = 0; i < study->comparisons.count; i++) {
        uint32_t number = study->comparisons.items[i].site;
        if (study->sites.items[number].is_matched)
            continue;
        if (!match_site(study, number))
            return false;
        *found_new |= study->sites.items[number].values != NULL;
    }
    return true;
}

/* A site that is new has had too small a budget, so the input then runs again. */
static bool read_input(struct operand_study *study, const struct target_input *input,
                       unsigned timeout_ms, struct error *error)
{
    struct target_result result;
    bool found_new = true;

    for (int runs = 0; runs < 2 && found_new; runs++) {
        struct site_budgets budgets = {study->budgets.items, study->budgets.count,
                                       HITS_OF_NEW_SITE};
        if (!operands_read(study->reader, input, budgets, timeout_ms, &study->comparisons, &result,
                           error))
            return false;
        if (!match_sites(study, &found_new))
            return error_no_memory(error);
    }
    for (uint32_t i = 0; i < study->comparisons.count; i++) {
        const struct comparison *comparison = &study->comparisons.items[i];
        if (study->sites.items[comparison->site].values)
            site_values_add(study->sites.items[comparison->site].values, comparison);
    }
    return true;
}

/* Those that first reached the branches with most behind them, and then others from all over. */
static uint32_t choose_inputs(const struct report *report, uint32_t chosen[MOST_INPUTS])
{
    uint32_t count = 0, branches = report->frontier.count;
    uint32_t spread = MIN(report->inputs.count, MOST_INPUTS);

    for (uint32_t i = 0; i < branches + spread && count < MOST_INPUTS; i++) {
        const struct frontier_branch *branch = &report->frontier.items[MIN(i, branches - 1)];
        uint32_t input = i < branches
                             ? branch->module->blocks[branch->block].first_input
                             : (uint32_t)((uint64_t)(i - branches) * report->inputs.count / spread);
        bool is_wanted = report->inputs.items[input].outcome < OUTCOME_HUNG &&
                         (i >= branches || count < MOST_FIRST_INPUTS);
        for (uint32_t k = 0; is_wanted && k < count; k++)
            is_wanted = chosen[k] != input;
        if (is_wanted)
            chosen[count++] = input;
    }
    return count;
}

static bool read_inputs(struct operand_study *study, unsigned timeout_ms, struct error *error)
{
    uint32_t chosen[MOST_INPUTS], count = choose_inputs(study->report, chosen);
    uint64_t deadline = monotonic_ns() + TIME_LIMIT;
    struct target_input input;

    for (uint32_t i = 0; i < count && monotonic_ns() < deadline; i++)
        if (input_read_file(study->report->inputs.items[chosen[i]].path, &study->buffer, &input,
                            error) &&
            !read_input(study, &input, timeout_ms, error))
            return false;
    return true;
}

static bool index_branches(struct operand_study *study)
{
    for (uint32_t i = 0; i < study->report->frontier.count; i++) {
        const struct frontier_branch *branch = &study->report->frontier.items[i];
        if (!branch->module->original &&
            !index_add(&study->branches,
                       index_hash(branch->module->identity, branch_address(branch)), i + 1))
            return false;
    }
    return true;
}

bool report_read_operands(struct report *report, const struct target_options *target,
                          struct error *error)
{
    struct runner_options options = {.target = *target};
    struct operand_study study = {
        .report = report,
        .chosen = calloc(report->frontier.count + 1, sizeof(struct site_values *))};

    options.target.stateless = true;
    if (!study.chosen)
        return error_no_memory(error);
    bool fine = index_branches(&study) || error_no_memory(error);
    fine = fine &&
           (!report->frontier.count || ((study.reader = operand_reader_open(&options, error)) &&
                                        read_inputs(&study, target->timeout_ms, error)));
    for (uint32_t i = 0; fine && i < report->frontier.count; i++)
        fine = !study.chosen[i] ||
               site_values_describe(study.chosen[i], &report->frontier.items[i]) ||
               error_no_memory(error);
    report_rank_frontier(report);

    operand_reader_close(study.reader);
    for (uint32_t i = 0; i < study.sites.count; i++)
        free(study.sites.items[i].values);
    ARRAY_FREE(study.sites);
    ARRAY_FREE(study.budgets);
    ARRAY_FREE(study.comparisons);
    ARRAY_FREE(study.buffer);
    index_free(&study.branches);
    free(study.chosen);
    return fine;
}
