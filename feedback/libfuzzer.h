/* Gives libFuzzer a target's coverage, through its extra counters, and the solver's candidates. As
 * libFuzzer does, it keeps its state in globals. */
#ifndef FEEDBACK_LIBFUZZER_H
#define FEEDBACK_LIBFUZZER_H

#include "feedback/runner.h"

/* As runner_open. The map is linked into the program, so its size must be the default. */
struct runner *libfuzzer_open(struct runner_options options,
                              void (*warn)(const char *format, ...)
                                  __attribute__((format(printf, 1, 2))),
                              struct error *error);

/* As runner_run, for LLVMFuzzerTestOneInput. */
bool libfuzzer_run(struct runner *runner, const struct target_input *input,
                   struct runner_outcome *outcome, struct error *error);

/* For LLVMFuzzerCustomMutator. Returns 0, with `data` unchanged, if libFuzzer is to mutate it. */
size_t libfuzzer_mutate(uint8_t *data, size_t size, size_t max_size, unsigned seed);

#endif
