/* A sink that writes one run of a target as a perf.data. */
#ifndef HARNESS_RECORDER_H
#define HARNESS_RECORDER_H

#include "harness/target.h"

#include <stdio.h>

struct recorder;

/* Returns NULL if out of memory. */
struct recorder *recorder_new(void);
void recorder_free(struct recorder *recorder);

struct target_sink recorder_sink(struct recorder *recorder);

/* Call this between target_open and target_run. `out` must be seekable, and will end up at `path`.
 * False if out of memory. */
bool recorder_start(struct recorder *recorder, const struct target_info *target, FILE *out,
                    const char *path);

struct recorder_result {
    uint64_t trace_size;
    const char *warning; /* for the user, or NULL */
};

/* Call this before target_close. False, with errno set, if any of the file was not written. */
bool recorder_finish(struct recorder *recorder, struct recorder_result *result);

#endif
