/* A sink that follows each thread of a run, and keeps its call stack and its last branches. */
#ifndef REPORT_TRIAGE_HISTORY_H
#define REPORT_TRIAGE_HISTORY_H

#include "harness/target.h"
#include "report/triage/call_stack.h"

#define LAST_BRANCHES 12

struct taken_branch {
    enum ptedge_class kind;
    uint64_t from, to;
    bool has_to;
    bool left; /* it went to untraced code; with no `to` and not this, the trace ends first */
};

struct thread_history {
    pid_t pid, tid;
    ptedge_image *image; /* of its process, until the next run begins */
    struct call_stack stack;
    bool lacks_start; /* some of its trace was lost, or given up */

    struct taken_branch branches[LAST_BRANCHES]; /* a ring; see thread_last_branch */
    uint64_t branch_count;
    bool is_open;  /* the newest has yet to arrive */
    uint64_t stop; /* the instruction that did not run; or 0 */

    uint64_t next; /* where the trace leaves it, if that is in traced code; else 0 */

    ptedge_flow *flow;
    ARRAY(uint8_t) unread;
    bool is_synced, has_ended;
};

enum history_pace {
    HISTORY_AT_ONCE, /* this holds the target back */
    HISTORY_LATER,   /* in history_finish; a long trace then loses its start */
    HISTORY_NEVER,
};

/* Set `facts.files` and `pace`, and zero the rest. The pace may change between runs. */
struct history {
    enum history_pace pace;
    struct code_facts facts;
    struct ptedge_config config;
    ARRAY(struct thread_history *) threads; /* in the order in which they began */
    ARRAY(struct thread_history *) writers; /* by stream number */
    size_t unread_size;
    bool out_of_memory;
};

struct target_sink history_sink(struct history *history);

/* Once after a run, before its threads are looked at. False if out of memory. */
bool history_finish(struct history *history, const struct target_result *run);

/* The thread that crashed, or else the busiest; NULL if it ran no traced code. */
const struct thread_history *history_culprit(const struct history *history,
                                             const struct target_result *run);

void history_free(struct history *history);

static inline bool thread_has_run(const struct thread_history *thread)
{
    return thread->stack.tick || thread->stop;
}

/* `age` is 0 for the newest. NULL past the oldest. */
static inline const struct taken_branch *thread_last_branch(const struct thread_history *thread,
                                                            unsigned age)
{
    return age < LAST_BRANCHES && age < thread->branch_count
               ? &thread->branches[(thread->branch_count - 1 - age) % LAST_BRANCHES]
               : NULL;
}

#endif
