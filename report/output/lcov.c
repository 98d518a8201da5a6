/* An lcov tracefile. Facts about source files are gathered from all modules, sorted, and merged. */
#include "report/output/output.h"

#include <inttypes.h>
#include <string.h>

/* In the order in which a file's record lists them. */
enum fact_kind {
    FACT_FUNCTION,
    FACT_BRANCH,
    FACT_LINE,
};

struct fact {
    const char *file;
    enum fact_kind kind;
    uint32_t line;
    const char *name; /* of a function */
    uint64_t owner;   /* the module, and in it the function of a line or the block of a branch */
    uint32_t way;     /* of a branch */
    bool reached;     /* the branch ran, whichever way it went */
    uint64_t hits;
};

struct facts {
    ARRAY(struct fact) all;
    bool out_of_memory;
};

static void add_fact(struct facts *facts, struct fact fact)
{
    facts->out_of_memory |= !ARRAY_PUSH(facts->all, fact);
}

bool report_has_lines(const struct report *report)
{
    for (uint32_t i = 0; i < report->modules.count; i++)
        if (report->modules.items[i]->debug.lines.count)
            return true;
    return false;
}

static void gather_lines(struct facts *facts, const struct module *module, uint64_t owner)
{
    for (uint32_t i = 0; i < module->debug.lines.count; i++) {
        const struct source_line *line = &module->debug.lines.items[i];
        if (line->line && line->starts_statement)
            add_fact(facts, (struct fact){
                                .file = line->file,
                                .kind = FACT_LINE,
                                .line = line->line,
                                .owner = owner | INDEX_BELOW(module->cfg.functions, line->address),
                                .hits = counts_hits(&module->counts, line->address)});
    }
}

static void gather_functions(struct facts *facts, const struct module *module, uint64_t owner)
{
    for (uint32_t i = 0; i < module->debug.functions.count; i++) {
        const struct source_function *function = &module->debug.functions.items[i];
        uint64_t address = function->place.address;
        if (i && function[-1].place.address == address)
            continue; /* each unit that uses an inline function describes the one copy */
        uint32_t symbol = INDEX_AT(module->binary->symbols, address);
        const char *name = symbol == NO_INDEX ? NULL : module->binary->symbols.items[symbol].name;
        struct fact fact = {.file = function->place.file,
                            .kind = FACT_FUNCTION,
                            .line = function->place.line,
                            .name = name ? name : function->name,
                            .owner = owner | INDEX_BELOW(module->cfg.functions, address),
                            .hits = counts_hits(&module->counts, address)};
        add_fact(facts, fact);
        /* As for gcov, the line that names a function counts its calls. */
        fact.kind = FACT_LINE;
        add_fact(facts, fact);
    }
}

/* As for gcov, the cases of a jump table are branches too. */
static void gather_branches(struct facts *facts, const struct module *module, uint64_t owner)
{
    const struct cfg *cfg = &module->cfg;
    for (uint32_t i = 0; i < cfg->blocks.count; i++) {
        const struct basic_block *block = &cfg->blocks.items[i];
        const struct source_line *line = debug_info_line(&module->debug, block_last_address(block));
        if (!line || !(block_is_switch(block) || block_is_decision(module, block)))
            continue;
        const struct successor *ways = &cfg->successors.items[block->first_successor];
        for (uint32_t way = 0; way < block->successor_count; way++)
            add_fact(facts, (struct fact){
                                .file = line->file,
                                .kind = FACT_BRANCH,
                                .line = line->line,
                                .owner = owner | i,
                                .way = way,
                                .reached = counts_hits(&module->counts, block_last_address(block)),
                                .hits = successor_hits(module, block, &ways[way])});
    }
}

/* Zero if the two facts are about one function, line or way of a branch. */
static int compare_subjects(const struct fact *a, const struct fact *b)
{
    int order = a->file == b->file ? 0 : strcmp(a->file, b->file);
    if (order || a->kind != b->kind)
        return order ? order : COMPARE(a->kind, b->kind);
    if (a->kind == FACT_FUNCTION)
        return strcmp(a->name, b->name);
    if (a->kind == FACT_LINE || a->line != b->line)
        return COMPARE(a->line, b->line);
    return a->owner != b->owner ? COMPARE(a->owner, b->owner) : COMPARE(a->way, b->way);
}

static int compare_facts(const void *left, const void *right)
{
    const struct fact *a = left, *b = right;
    int order = compare_subjects(a, b);
    if (order)
        return order;
    return a->owner != b->owner ? COMPARE(a->owner, b->owner) : COMPARE(b->hits, a->hits);
}

/* A line ran as often as its busiest statement in each function that has it, summed over those. */
static void merge(struct facts *facts)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < facts->all.count; i++) {
        struct fact fact = facts->all.items[i], *last = kept ? &facts->all.items[kept - 1] : NULL;
        if (!last || compare_subjects(last, &fact) != 0) {
            facts->all.items[kept++] = fact;
        } else if (fact.kind != FACT_LINE || fact.owner != last->owner) {
            last->hits += fact.hits;
            last->owner = fact.owner;
        }
    }
    facts->all.count = kept;
}

static void write_function(const struct fact *fact, FILE *out)
{
    char name[TEXT_SIZE];
    PRINTABLE(fact->name, name);
    for (char *comma = name; (comma = strchr(comma, ','));)
        *comma = '_';
    fprintf(out, "FN:%" PRIu32 ",%s\nFNDA:%" PRIu64 ",%s\n", fact->line, name, fact->hits, name);
}

static void write_branch(const struct fact *fact, uint32_t number_in_line, FILE *out)
{
    fprintf(out, "BRDA:%" PRIu32 ",0,%" PRIu32 ",", fact->line, number_in_line);
    if (fact->reached)
        fprintf(out, "%" PRIu64 "\n", fact->hits);
    else
        fputs("-\n", out);
}

/* Writes the record of the file that `fact` is the first of, and returns the next file's first. */
static const struct fact *write_record(const struct fact *fact, const struct fact *end, FILE *out)
{
    static const char *const prefixes[] = {"FN", "BR", "L"};
    const char *file = fact->file;
    fprintf(out, "TN:\nSF:%s\n", file);
    for (enum fact_kind kind = FACT_FUNCTION; kind <= FACT_LINE; kind++) {
        struct coverage_share share = {0};
        uint32_t number_in_line = 0;
        for (; fact != end && fact->kind == kind && strcmp(fact->file, file) == 0; fact++) {
            number_in_line = share.total && fact[-1].line == fact->line ? number_in_line + 1 : 0;
            if (kind == FACT_FUNCTION)
                write_function(fact, out);
            else if (kind == FACT_BRANCH)
                write_branch(fact, number_in_line, out);
            else
                fprintf(out, "DA:%" PRIu32 ",%" PRIu64 "\n", fact->line, fact->hits);
            share.covered += fact->hits != 0;
            share.total++;
        }
        fprintf(out, "%sF:%" PRIu64 "\n%sH:%" PRIu64 "\n", prefixes[kind], share.total,
                prefixes[kind], share.covered);
    }
    fputs("end_of_record\n", out);
    return fact;
}

bool write_lcov(const struct report *report, FILE *out, struct error *error)
{
    struct facts facts = {0};
    for (uint32_t i = 0; i < report->modules.count; i++) {
        gather_functions(&facts, report->modules.items[i], (uint64_t)i << 32);
        gather_branches(&facts, report->modules.items[i], (uint64_t)i << 32);
        gather_lines(&facts, report->modules.items[i], (uint64_t)i << 32);
    }
    SORT(facts.all, compare_facts);
    merge(&facts);
    const struct fact *first = facts.all.items;
    for (const struct fact *fact = first;
         first && !facts.out_of_memory && fact != first + facts.all.count;)
        fact = write_record(fact, first + facts.all.count, out);
    ARRAY_FREE(facts.all);
    return !facts.out_of_memory || error_no_memory(error);
}
