/* Gives libFuzzer a target's coverage. This file's LLVMFuzzerTestOneInput runs each input in the
 * target's own process, fills libFuzzer's extra counters, and aborts if the target crashed. */
#ifndef FEEDBACK_LIBFUZZER_H
#define FEEDBACK_LIBFUZZER_H

#include "feedback/runner.h"

/* Call once, before the first input. The map is linked into the program, so its size must be the
 * default. Exits with a message on failure. */
void libfuzzer_open_target(struct runner_options options);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
