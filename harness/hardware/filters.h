/* Spends the CPU's few address filters on leaving out the most code that is not chosen. */
#ifndef HARNESS_HARDWARE_FILTERS_H
#define HARNESS_HARDWARE_FILTERS_H

#include "harness/target.h"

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

/* At most `slots` ranges that hold all traced code. Unless `complete`, they also hold every address
 * that is still free, as dlopen may put traced code there. Sorts `code`. */
struct filters filters_plan(struct code_range *code, size_t count, unsigned slots, bool complete);

bool filters_hold(const struct filters *filters, uint64_t start, uint64_t end);

/* Replaces the filters of a perf event and of all its copies. */
bool filters_apply(const struct filters *filters, int event);

#endif
