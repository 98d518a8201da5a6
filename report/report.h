/* A coverage report: runs go in, report_analyse sets them against the code, and the files in
 * output/ write the result. After an error it can only be freed. See docs/reports.md. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "binary/debug_info.h"
#include "binary/listing.h"
#include "ptedge/coverage.h"
#include "report/counts.h"
#include "report/triage/triage.h"

struct coverage_share {
    uint64_t covered, total;
};

struct coverage_totals {
    struct coverage_share functions, blocks, instructions;
    struct coverage_share directions; /* two for each conditional branch */
    uint64_t gained, lost;            /* blocks, against the baseline */
};

enum change {
    CHANGE_NONE,
    CHANGE_GAINED,
    CHANGE_LOST,
};

struct block_coverage {
    uint64_t hits;        /* of its most often run instruction */
    uint32_t first_input; /* NO_INDEX if it never ran */
    bool uneven;          /* its instructions did not all run equally often */
    uint8_t change;       /* enum change */
};

struct function_coverage {
    struct coverage_totals totals;
    uint32_t first_input;
};

/* What a branch's operands did from input to input. The most promising first. */
enum dependence {
    DEPENDENCE_VARIES = -1,
    DEPENDENCE_UNKNOWN, /* they were not read, or for only one input */
    DEPENDENCE_CONSTANT,
};

#define VALUES_SHOWN 4

/* A conditional branch that only ever went one way, or a switch with cases that it never took. */
struct frontier_branch {
    const struct module *module;
    uint32_t block;
    struct successor missed; /* the first such way */
    uint32_t missed_count;
    uint32_t
        behind;    /* the blocks that never ran, and that missed ways lead to through such blocks */
    bool at_least; /* counting them was cut short */

    /* From report_read_operands. The texts are printable, or NULL. */
    enum dependence dependence;
    char *seen[VALUES_SHOWN], *wanted;
    bool saw_more;
};

/* Instructions that are followed by more, with no branch between. */
struct open_end {
    uint64_t end, start;
};

/* Of code that is generated or rewritten; see versions.h. */
struct versions {
    ARRAY(struct module *) later; /* from version 2 on */
    ARRAY(struct open_end) open_ends;
    struct index open_end_index;
};

struct module {
    char *path; /* NULL for code that came from no ELF file */
    char
        *known_as; /* a file's `path`, but its own if it came from a cache; generated code's name */
    uint64_t identity;     /* of the build; if it is not known as anything, the upper half of its
                              addresses */
    char *build_id;        /* hexadecimal; NULL if it has none */
    struct binary *binary; /* NULL if it is left out of the report */
    uint32_t number;       /* from 1, in the order in which modules were met */
    struct counts counts;
    struct versions versions;
    const struct module *original; /* version 1, if this is a later one */

    /* From report_analyse. `functions` and `blocks` go with the program's. */
    char *name; /* printable */
    struct debug_info debug;
    struct cfg cfg;
    struct function_coverage *functions;
    struct block_coverage *blocks;
    struct coverage_totals totals;
};

enum outcome {
    OUTCOME_EXITED,
    OUTCOME_CRASHED,
    OUTCOME_HUNG,
    OUTCOME_SKIPPED, /* it could not be read */
    OUTCOME_COUNT,
};

struct report_input {
    char *path;
    uint32_t new_blocks; /* that no input before it reached; from report_analyse */
    uint8_t outcome;     /* enum outcome */
    bool incomplete;     /* some of its trace was lost */
};

/* Set the fields before `inputs`, and zero the rest. */
struct report {
    const char *title;
    const char *source;    /* of the traces; NULL if they were recorded before */
    const char *debug_dir; /* may be NULL */
    /* If set, says whether a file belongs in the report. The path is "" for code with no file. */
    bool (*wants)(const void *context, const char *path);
    const void *wants_context;
    __attribute__((format(printf, 1, 2))) void (*warn)(const char *format, ...);
    ARRAY(struct report_input) inputs;

    ARRAY(struct module *) modules;
    struct index module_index; /* by identity, until the analysis */
    unsigned bits;             /* of the target; 0 for recorded traces */
    uint32_t generated_modules;
    bool lacks_generated_code; /* there was too much of it */
    struct coverage_totals totals;
    uint32_t outcomes[OUTCOME_COUNT], incomplete_inputs;
    ARRAY(struct frontier_branch) frontier; /* by dependence, then most code behind first */
    const char *baseline;                   /* the path of the one compared with, or NULL */
    struct triage triage; /* of the inputs that crashed or hung; the page shows its buckets */
};

/* collect.c */

/* False if out of memory. */
bool report_add_input(struct report *report, const char *path);

/* Has a module reported even if nothing in it runs. */
bool report_add_module(struct report *report, const struct ptedge_module *module,
                       struct error *error);

/* Adds the decoder's counts as those of an input, whose outcome is set. `image` has the code that
 * came from no ELF file. */
bool report_add_run(struct report *report, uint32_t input, ptedge_coverage *decoder,
                    ptedge_image *image, struct error *error);

/* This and the next are NULL if out of memory. A module that is met for the first time is added. */
struct module *report_module(struct report *report, const struct ptedge_module *module);
struct module *report_new_module(struct report *report, uint64_t identity);

/* generated.c */

/* Keeps generated or rewritten code before it runs, and gives it the module of its version. */
bool report_add_code(struct report *report, struct target_code *code, struct error *error);

/* raw_code.c; each is false if out of memory. */

/* Adds to a module with no path what `image` has of its code. */
bool module_load_raw(struct module *module, ptedge_image *image);

/* Sets the mode in which the code best explains a run's edges. */
bool module_guess_mode(struct module *module, const struct ptedge_edge *edges, uint32_t count);

/* analyse.c */

/* Call it once, after the last run. It leaves only modules that have code, the most run first. */
bool report_analyse(struct report *report, struct error *error);
void report_free(struct report *report);

/* Whether the block ends in a conditional branch whose two ways lead to two blocks. If so, these
 * are its successors: first the next, then the taken. */
bool block_is_decision(const struct module *module, const struct basic_block *block);

/* How often the flow went that way. For the return from a call this is an upper bound. */
uint64_t successor_hits(const struct module *module, const struct basic_block *block,
                        const struct successor *successor);

/* Adjacent instructions of a block that ran equally often. */
struct block_span {
    uint64_t address;
    uint32_t size, instructions;
    uint64_t hits;
};

/* Steps from a zeroed `span` through the block's spans; false after the last. */
bool block_next_span(const struct module *module, const struct basic_block *block,
                     struct block_span *span);

/* frontier.c */

/* False if out of memory. */
bool report_find_frontier(struct report *report);

void report_rank_frontier(struct report *report);

/* The values seen, as a list in `text` of TEXT_SIZE bytes; or NULL. */
char *frontier_seen(const struct frontier_branch *branch, char *text);

/* Such as "never taken", in `text` of TEXT_SIZE bytes. */
char *frontier_verdict(const struct frontier_branch *branch, char *text);

/* branch_operands.c */

/* After the analysis, runs some inputs again, and ranks the frontier by what it compares. It needs
 * a 64-bit target. After an error the report is whole, but for that. */
bool report_read_operands(struct report *report, const struct target_options *target,
                          struct error *error);

static inline bool trace_has_holes(ptedge_coverage *decoder)
{
    const struct ptedge_summary *summary = ptedge_coverage_summary(decoder);
    return summary->overflows || summary->gaps || summary->errors;
}

/* Rounded down, so that 100 means all. */
static inline double share_percent(struct coverage_share share)
{
    uint64_t tenths = share.total ? 1000 * share.covered / share.total : 0;
    return (double)tenths / 10;
}

#endif
