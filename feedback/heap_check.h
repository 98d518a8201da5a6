/* Runs inputs again, in a copy of the target that has the checking allocator. See docs/heap.md. */
#ifndef FEEDBACK_HEAP_CHECK_H
#define FEEDBACK_HEAP_CHECK_H

#include "base/string_set.h"
#include "feedback/input.h"
#include "feedback/runner.h"

struct heap_checker;

/* The arguments must outlive it; what the user should know goes to `notices`. The copy starts when
 * it is first needed. NULL if out of memory. */
struct heap_checker *heap_checker_new(const struct runner_options *options,
                                      struct runner_counters *counters, struct string_set *notices);
void heap_checker_free(struct heap_checker *checker);

/* What an ordinary run gave. */
struct ordinary_run {
    const struct target_input *input; /* NULL if the target gets it by itself */
    struct input_backup *backup;
    const uint8_t *map; /* or NULL */
    bool is_hurried;    /* a fuzzer's clock is running */
    struct runner_outcome *outcome;
};

/* Checks the input if the options ask for that, and makes a find the outcome's crash. A target that
 * cannot be checked gets a notice, once. */
void heap_checker_consider(struct heap_checker *checker, const struct ordinary_run *run);

#endif
