/* Our counters, in a file beside AFL++'s fuzzer_stats and in its format. */
#ifndef FEEDBACK_AFL_STATISTICS_H
#define FEEDBACK_AFL_STATISTICS_H

#include "feedback/runner.h"

/* Replaces the file in `folder`. On a full disk the earlier one stays. */
void statistics_write(const char *folder, struct runner *runner, uint64_t elapsed_ns);

/* A counter from the file in `folder`, or 0 if there is none yet. */
uint64_t statistics_read(const char *folder, const char *name);

#endif
