/* The last branches of each thread of a run, from the end of its trace. */
#ifndef CLI_LAST_BRANCHES_H
#define CLI_LAST_BRANCHES_H

#include "base/array.h"
#include "harness/target.h"

struct trace_tail {
    ARRAY(uint8_t) bytes;
    uint32_t run_start; /* what comes before is start-up, or an earlier run */
    pid_t tid;
};

/* All zero is empty. */
struct last_branches {
    ARRAY(struct trace_tail) tails; /* by stream number */
};

/* A sink that keeps the end of each stream, in bounded memory. */
struct target_sink last_branches_sink(struct last_branches *branches);

void last_branches_print(const struct last_branches *branches, struct target *target);
void last_branches_free(struct last_branches *branches);

#endif
