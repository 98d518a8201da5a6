/* The last branches of each thread of a run, from the end of its trace. */
#ifndef HARNESS_LAST_BRANCHES_H
#define HARNESS_LAST_BRANCHES_H

#include "base/array.h"
#include "harness/target.h"

struct trace_tail {
    ARRAY(uint8_t) bytes;
    uint32_t run_start; /* what comes before is start-up, or an earlier run */
    pid_t tid;
    ptedge_image *image; /* of its process */
};

/* All zero is empty. */
struct last_branches {
    ARRAY(struct trace_tail) tails; /* by stream number */
};

/* A sink that keeps the end of each stream, in bounded memory. */
struct target_sink last_branches_sink(struct last_branches *branches);

#define LAST_BRANCHES 12

struct taken_branch {
    enum ptedge_class kind;
    struct ptedge_location from, to;
    bool has_to;
    bool left; /* it went to untraced code; with no `to` and not this, the trace ends first */
};

/* How one thread's trace ends. */
struct branch_history {
    pid_t tid;
    bool is_only_thread;
    struct taken_branch branches[LAST_BRANCHES]; /* the oldest first */
    unsigned count;
    bool stopped;
    struct ptedge_location stop; /* the instruction that did not run */
};

/* Calls `visit` for each thread that ran traced code in the last run, and for `first_thread` before
 * the others. False if out of memory. */
bool last_branches_visit(const struct last_branches *branches, struct target *target,
                         pid_t first_thread,
                         void (*visit)(void *context, const struct branch_history *history),
                         void *context);

void last_branches_free(struct last_branches *branches);

#endif
