/* Spends the CPU's few address filters on leaving out the most code that is not chosen. */
#ifndef HARNESS_HARDWARE_FILTERS_H
#define HARNESS_HARDWARE_FILTERS_H

#include "harness/keeper_link.h"

/* Executable memory, as the kernel reported it. */
struct code_range {
    uint64_t start, end;
    bool traced;
    pid_t pid;
    uint64_t file; /* a hash of its path; 0 if it is no file */
};

/* The ranges to trace, sorted. With none, all is traced. */
struct filters {
    unsigned count;
    struct filter_range {
        uint64_t start, end;
    } ranges[PTEDGE_FILTERS];
};

/* What the ranges hold beside all traced code. */
enum filter_reach {
    FILTER_OPEN,   /* every address that is still free, as dlopen may put traced code there */
    FILTER_CLOSED, /* as little other code as can be */
    FILTER_TIGHT,  /* as few other addresses as can be */
};

/* At most `slots` ranges. Sorts `code`. */
struct filters filters_plan(struct code_range *code, size_t count, unsigned slots,
                            enum filter_reach reach);

bool filters_hold(const struct filters *filters, uint64_t start, uint64_t end);

/* Replaces the filters of a perf event and of all its copies. */
bool filters_apply(const struct filters *filters, int event);

/* The same before Linux 5.18, which takes only ranges of files. It fails unless the keeper has
 * nothing at these addresses, and it serves only the tasks that are born after it. */
bool filters_apply_by_file(const struct filters *filters, int event, struct keeper *keeper);

enum filter_support {
    FILTERS_REFUSED,
    FILTERS_BY_FILE,
    FILTERS_BY_ADDRESS,
};

/* Tries so many filters on an event that is not in use. */
enum filter_support filters_try(unsigned slots, int event);

#endif
