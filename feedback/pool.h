/* Runs a list of files through a target, several at a time. */
#ifndef FEEDBACK_POOL_H
#define FEEDBACK_POOL_H

#include "feedback/runner.h"

/* The functions are called one at a time, on any thread. One that fails stops the pool. */
struct pool_work {
    struct runner_options runner;
    unsigned jobs;
    uint32_t count;

    void *context;
    const char *(*path)(void *context, uint32_t index);
    /* Optional: whether to check the heap for this input, where the options leave that open. */
    bool (*checks_heap)(void *context, uint32_t index);
    bool (*mapped)(void *context, const struct target_mapping *mapping, struct error *error);
    bool (*generated)(void *context, struct target_code *code, struct error *error); /* or NULL */
    bool (*ran)(void *context, uint32_t index, struct runner *runner,
                const struct runner_outcome *outcome, struct error *error);
    void (*skipped)(void *context, uint32_t index, const char *why);
    void (*notice)(void *context, const char *text); /* once, although every job may meet it */
};

bool pool_run(const struct pool_work *work, struct error *error);

#endif
