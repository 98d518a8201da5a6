/* Where a fuzzer gets candidates from: the solver, or the guesser if the target's operands cannot
 * be read. Neither starts before the first visit. */
#ifndef FEEDBACK_GUIDE_H
#define FEEDBACK_GUIDE_H

#include "feedback/candidate.h"
#include "feedback/runner.h"

/* Set the first four, and leave the rest zero. */
struct guide {
    struct runner *runner;
    const struct runner_options *options; /* what that was opened with */
    uint64_t seed;
    __attribute__((format(printf, 1, 2))) void (*warn)(const char *format, ...);

    struct solver *solver;
    struct guesser *guesser;
};

/* As solver_visit and solver_next. */
bool guide_visit(struct guide *guide, const struct target_input *input);
bool guide_next(struct guide *guide, struct candidate *candidate);

/* After each of the runner's runs. */
void guide_note_run(struct guide *guide, const uint8_t *map, const struct runner_outcome *outcome);

void guide_close(struct guide *guide);

#endif
