/* The branches that ran but never went some way, ranked by the code that lies that way. */
#include "report/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Each branch is a search of its own, so a module's branches share this many visits of a block. */
#define VISITS_PER_MODULE (UINT32_C(1) << 28)
#define LEAST_VISITS_PER_BRANCH 1024
#define LENGTH_OF_CASES 24

struct frontier_search {
    const struct module *module;
    uint32_t *queue;
    uint32_t *seen_in; /* for each block, the last search that met it */
    uint32_t number, count, limit;
};

static void visit(struct frontier_search *search, uint32_t block)
{
    if (search->seen_in[block] == search->number || search->module->blocks[block].hits)
        return;
    search->seen_in[block] = search->number;
    search->queue[search->count++] = block;
}

static void visit_successors(struct frontier_search *search, uint32_t index)
{
    const struct cfg *cfg = &search->module->cfg;
    const struct basic_block *block = &cfg->blocks.items[index];
    for (uint32_t i = 0; i < block->successor_count; i++)
        visit(search, cfg->successors.items[block->first_successor + i].block);
}

/* The ways that were taken lead to blocks that ran, and so add nothing. */
static void count_behind(struct frontier_search *search, struct frontier_branch *branch)
{
    uint32_t done = 0;
    search->number++;
    search->count = 0;
    visit_successors(search, branch->block);
    for (; done < search->count && done < search->limit; done++)
        visit_successors(search, search->queue[done]);
    branch->behind = search->count;
    branch->at_least = done < search->count;
}

static bool add_if_partly_taken(struct report *report, const struct module *module, uint32_t index)
{
    const struct basic_block *block = &module->cfg.blocks.items[index];
    struct frontier_branch branch = {.module = module, .block = index};
    if (!block_is_decision(module, block) && !block_is_switch(block))
        return true;
    for (uint32_t i = 0; i < block->successor_count; i++) {
        const struct successor *way = &module->cfg.successors.items[block->first_successor + i];
        if (!successor_hits(module, block, way) && !branch.missed_count++)
            branch.missed = *way;
    }
    return !branch.missed_count || branch.missed_count == block->successor_count ||
           ARRAY_PUSH(report->frontier, branch);
}

static bool add_branches(struct report *report, const struct module *module)
{
    const struct cfg *cfg = &module->cfg;
    uint32_t first = report->frontier.count;
    for (uint32_t i = 0; i < cfg->blocks.count; i++)
        if (module->blocks[i].hits && !add_if_partly_taken(report, module, i))
            return false;

    struct frontier_search search = {
        .module = module,
        .queue = calloc(cfg->blocks.count + 1, sizeof *search.queue),
        .seen_in = calloc(cfg->blocks.count + 1, sizeof *search.seen_in),
        .limit =
            VISITS_PER_MODULE / (report->frontier.count - first + 1) + LEAST_VISITS_PER_BRANCH};
    bool fine = search.queue && search.seen_in;
    for (uint32_t i = first; fine && i < report->frontier.count; i++)
        count_behind(&search, &report->frontier.items[i]);
    free(search.queue);
    free(search.seen_in);
    return fine;
}

static int compare_branches(const void *left, const void *right)
{
    const struct frontier_branch *a = left, *b = right;
    if (a->dependence != b->dependence)
        return COMPARE(a->dependence, b->dependence);
    if (a->behind != b->behind)
        return COMPARE(b->behind, a->behind);
    if (a->module != b->module)
        return COMPARE(a->module->identity, b->module->identity);
    return COMPARE(a->block, b->block);
}

void report_rank_frontier(struct report *report)
{
    SORT(report->frontier, compare_branches);
}

bool report_find_frontier(struct report *report)
{
    for (uint32_t i = 0; i < report->modules.count; i++)
        if (!add_branches(report, report->modules.items[i]))
            return false;
    report_rank_frontier(report);
    return true;
}

char *frontier_seen(const struct frontier_branch *branch, char *text)
{
    char *end = text;
    for (unsigned i = 0; i < VALUES_SHOWN && branch->seen[i]; i++)
        end += sprintf(end, "%s%s", i ? ", " : "", branch->seen[i]);
    return end != text && stpcpy(end, branch->saw_more ? ", ..." : "") ? text : NULL;
}

static bool never_ran(const void *counts, const struct switch_case *it)
{
    return !counts_branch_hits(counts, it->jump, it->target);
}

char *frontier_verdict(const struct frontier_branch *branch, char *text)
{
    const struct module *module = branch->module;
    const struct basic_block *block = &module->cfg.blocks.items[branch->block];
    if (branch->missed.kind != SUCCESSOR_INDIRECT) {
        sprintf(text, "%s taken", branch->missed.kind == SUCCESSOR_TAKEN ? "never" : "always");
        return text;
    }
    char *end =
        text + sprintf(text, "missed %" PRIu32 " of %" PRIu32 " cases: ", branch->missed_count,
                       block->successor_count);
    if (!listing_cases(&module->cfg, block, never_ran, &module->counts, LENGTH_OF_CASES, end))
        *strrchr(text, ':') = '\0';
    return text;
}
