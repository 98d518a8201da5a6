/* What else a run can change of its process: put back where that is possible, and noted where not.
 */
#ifndef HARNESS_RUNTIME_SETTINGS_H
#define HARNESS_RUNTIME_SETTINGS_H

#include "harness/runtime/thread.h"

#include <sys/resource.h>

/* In the fork server. */
void settings_save(void);

/* Before a system call that has no handler of its own. */
void settings_note(long number, const uint64_t *arguments);

/* The guest has code that sets it with no system call. */
void settings_distrust_fs_base(void);

/* `leader` is the worker's first thread, as it was at the snapshot. */
bool settings_restore(const struct guest *leader);

/* The worker has used this much so far. */
void settings_spend(const struct rusage *usage, bool had_children);

/* clock_gettime, getrusage and times, less what the earlier runs used. */
long call_for_cpu_time(long number, const uint64_t *arguments);

#endif
