/* The summary for the terminal. */
#include "report/output/output.h"

#include <inttypes.h>
#include <string.h>

#define LIST_LENGTH 10
#define LONGEST_NAME 60

static void write_inputs(const struct report *report, FILE *out)
{
    uint32_t count = report->inputs.count;
    fprintf(out, "%" PRIu32 " %s%s", count, report->source ? "input" : "trace",
            count == 1 ? "" : "s");
    if (report->source)
        fprintf(out, " on the %s source: %" PRIu32 " crashed, %" PRIu32 " hung", report->source,
                report->outcomes[OUTCOME_CRASHED], report->outcomes[OUTCOME_HUNG]);
    if (report->outcomes[OUTCOME_SKIPPED])
        fprintf(out, ", %" PRIu32 " skipped", report->outcomes[OUTCOME_SKIPPED]);
    if (report->incomplete_inputs)
        fprintf(out, ", %" PRIu32 " with gaps", report->incomplete_inputs);
    fputs("\n\n", out);
}

static void write_share(struct coverage_share share, FILE *out)
{
    char fraction[48];
    snprintf(fraction, sizeof fraction, "%" PRIu64 "/%" PRIu64, share.covered, share.total);
    fprintf(out, " %14s %5.1f%%", fraction, share_percent(share));
}

static void write_totals(const char *name, int width, const struct coverage_totals *totals,
                         FILE *out)
{
    fprintf(out, "%-*s", width, name);
    write_share(totals->functions, out);
    write_share(totals->blocks, out);
    write_share(totals->directions, out);
    putc('\n', out);
}

static void write_modules(const struct report *report, FILE *out)
{
    int width = (int)strlen("module");
    for (uint32_t i = 0; i < report->modules.count; i++)
        if ((int)strlen(report->modules.items[i]->name) > width)
            width = (int)strlen(report->modules.items[i]->name);
    fprintf(out, "%-*s %21s %21s %21s\n", width, "module", "functions", "blocks",
            "branch directions");
    uint32_t without_file = 0;
    for (uint32_t i = 0; i < report->modules.count; i++) {
        const struct module *module = report->modules.items[i];
        if (module->path || ++without_file <= LIST_LENGTH)
            write_totals(module->name, width, &module->totals, out);
    }
    if (without_file > LIST_LENGTH)
        fprintf(out, "and %" PRIu32 " more modules with no file\n", without_file - LIST_LENGTH);
    if (report->modules.count > 1)
        write_totals("total", width, &report->totals, out);
}

static void write_place(const struct module *module, uint64_t address, uint32_t function, FILE *out)
{
    char text[TEXT_SIZE];
    const char *name = listing_function(&module->cfg.functions.items[function], text);
    int length = (int)strnlen(name, LONGEST_NAME);
    while ((name[length] & 0xc0) == 0x80) /* not inside a character */
        length--;
    fprintf(out, "%s 0x%" PRIx64 " %.*s%s", module->name, address, length, name,
            name[length] ? "..." : "");
    if (debug_info_place(&module->debug, address, text))
        fprintf(out, " (%s)", text);
}

static void write_operands(const struct frontier_branch *branch, FILE *out)
{
    char text[TEXT_SIZE];
    const char *seen = frontier_seen(branch, text);
    if (!seen && !branch->dependence)
        return;
    fprintf(out, "%11s%s", "",
            branch->dependence == DEPENDENCE_VARIES     ? "varies with the input"
            : branch->dependence == DEPENDENCE_CONSTANT ? "never varied"
                                                        : "one input");
    if (seen)
        fprintf(out, ": saw %s", seen);
    if (branch->wanted)
        fprintf(out, "; wants %s", branch->wanted);
    putc('\n', out);
}

static void write_frontier(const struct report *report, FILE *out)
{
    if (!report->frontier.count)
        return;
    fprintf(out, "\nFrontier: %" PRIu32 " half-covered %s\n%9s  branch\n", report->frontier.count,
            report->frontier.count == 1 ? "branch" : "branches", "unreached");
    for (uint32_t i = 0; i < report->frontier.count && i < LIST_LENGTH; i++) {
        const struct frontier_branch *branch = &report->frontier.items[i];
        const struct basic_block *block = &branch->module->cfg.blocks.items[branch->block];
        char condition[TEXT_SIZE], verdict[TEXT_SIZE];
        fprintf(out, "%9" PRIu32 "%c ", branch->behind, branch->at_least ? '+' : ' ');
        write_place(branch->module, block_last_address(block), block->function, out);
        fprintf(out, ": %s %s\n", listing_condition(&branch->module->cfg, block, condition),
                frontier_verdict(branch, verdict));
        write_operands(branch, out);
    }
}

struct changed_function {
    uint64_t blocks;
    uint32_t module, function;
};

static int compare_changes(const void *left, const void *right)
{
    const struct changed_function *a = left, *b = right;
    if (a->blocks != b->blocks)
        return COMPARE(b->blocks, a->blocks);
    return a->module != b->module ? COMPARE(a->module, b->module)
                                  : COMPARE(a->function, b->function);
}

static bool write_changes(const struct report *report, enum change change, FILE *out)
{
    ARRAY(struct changed_function) changed = {0};
    bool fine = true;
    for (uint32_t m = 0; m < report->modules.count; m++) {
        const struct module *module = report->modules.items[m];
        for (uint32_t f = 0; f < module->cfg.functions.count; f++) {
            const struct coverage_totals *totals = &module->functions[f].totals;
            uint64_t blocks = change == CHANGE_GAINED ? totals->gained : totals->lost;
            fine &= !blocks || ARRAY_PUSH(changed, (struct changed_function){blocks, m, f});
        }
    }
    SORT(changed, compare_changes);
    for (uint32_t i = 0; i < changed.count && i < LIST_LENGTH; i++) {
        const struct changed_function *it = &changed.items[i];
        const struct module *module = report->modules.items[it->module];
        fprintf(out, "%+9" PRId64 "  ", (int64_t)it->blocks * (change == CHANGE_GAINED ? 1 : -1));
        write_place(module, module->cfg.functions.items[it->function].address, it->function, out);
        putc('\n', out);
    }
    if (changed.count > LIST_LENGTH)
        fprintf(out, "%9s  and %" PRIu32 " more functions\n", "", changed.count - LIST_LENGTH);
    ARRAY_FREE(changed);
    return fine;
}

bool write_summary(const struct report *report, FILE *out, struct error *error)
{
    write_inputs(report, out);
    write_modules(report, out);
    write_frontier(report, out);
    if (!report->baseline)
        return true;
    char path[TEXT_SIZE];
    fprintf(out, "\nAgainst %s: %" PRIu64 " blocks newly covered, %" PRIu64 " lost\n",
            PRINTABLE(report->baseline, path), report->totals.gained, report->totals.lost);
    return (write_changes(report, CHANGE_GAINED, out) && write_changes(report, CHANGE_LOST, out)) ||
           error_no_memory(error);
}
