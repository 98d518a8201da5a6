/* Gives libFuzzer a target's coverage. This file's LLVMFuzzerTestOneInput runs each input in the
 * target's own process, fills libFuzzer's extra counters, and aborts if the target crashed. */
#ifndef FEEDBACK_LIBFUZZER_H
#define FEEDBACK_LIBFUZZER_H

#include "feedback/runner.h"

/* Call once, before the first input. The map's size is fixed when the program is linked, so that of
 * `options` is not used. Exits with a message on failure. */
void libfuzzer_open_target(struct runner_options options);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
