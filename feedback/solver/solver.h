/* Makes inputs that pass a program's comparisons, from what those compared. See docs/fuzzing.md.
 *
 * The solver experiments on a second copy of the target, and offers a fuzzer the candidates that
 * come of that. The fuzzer is to run each one through the runner before it asks for the next.
 */
#ifndef FEEDBACK_SOLVER_SOLVER_H
#define FEEDBACK_SOLVER_SOLVER_H

#include "feedback/candidate.h"
#include "feedback/runner.h"

struct solver_options {
    const struct runner_options *runner; /* what `runner` was opened with */
    uint64_t seed;
    bool unlimited; /* it may take any share of the time */
};

struct solver;

/* Returns NULL and fills `error` on failure, as for a 32-bit target. */
struct solver *solver_open(struct runner *runner, struct solver_options options,
                           struct error *error);
void solver_close(struct solver *solver);

/* The fuzzer turns to this input of its corpus. Returns whether candidates may follow. */
bool solver_visit(struct solver *solver, const struct target_input *input);

/* False if there is none until the next visit. */
bool solver_next(struct solver *solver, struct candidate *candidate);

/* NULL, or why the solver has stopped for good. */
const char *solver_failure(const struct solver *solver);

#endif
