/* Traces a program of ours, and compares its edges with those from single-stepping. */
#ifndef HARNESS_STEP_SELF_TEST_H
#define HARNESS_STEP_SELF_TEST_H

#include "harness/target.h"

/* What was found equal. */
struct self_test_totals {
    uint64_t runs, branches, trace_bytes;
};

/* Each takes the source, the mode and the QEMU from `options`. It returns false and fills `error`
 * at the first difference, or if it cannot run. */

/* Branches, a signal, a thread, a child and a crash, twice over in one target. */
bool self_test_scenes(const struct target_options *options, struct self_test_totals *totals,
                      struct error *error);

/* Ever longer runs, until they have wrapped the largest ring or taken a few seconds. */
bool self_test_long_runs(const struct target_options *options, struct self_test_totals *totals,
                         struct error *error);

#endif
