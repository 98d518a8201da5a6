/* Gives libFuzzer a target's coverage, through its extra counters. */
#ifndef FEEDBACK_LIBFUZZER_H
#define FEEDBACK_LIBFUZZER_H

#include "feedback/runner.h"

/* As runner_open. The map is linked into the program, so its size must be the default. */
struct runner *libfuzzer_open(struct runner_options options, struct error *error);

/* As runner_run, for LLVMFuzzerTestOneInput. */
bool libfuzzer_run(struct runner *runner, const struct target_input *input,
                   struct runner_outcome *outcome, struct error *error);

#endif
