/* Times decoders side by side. */
#ifndef TESTS_BENCH_MEASURE_H
#define TESTS_BENCH_MEASURE_H

#include "tests/bench/decoders.h"

#include <time.h>

enum work {
    WORK_FIRST,    /* the first trace, with a new decoder */
    WORK_UNSEEN,   /* the second half of the traces, after the first */
    WORK_REPEATED, /* the first trace, again and again */
    WORK_SAMPLE,   /* half a megabyte of the set after as much, for slow decoders */
};

struct method {
    unsigned rounds;
    size_t evict_bytes; /* written between traces, off the clock, as a target would */
};

double clock_seconds(clockid_t clock);

/* Gives each decoder its best of the rounds, in MB/s, or 0 if it cannot read the set. They take
 * turns, each time in a new process. */
void measure(const struct method *method, const struct trace_set *set, enum work work,
             const struct decoder *const *decoders, size_t count, double *speeds);

/* The same for whole processes, in user and system time. Each command gets the set's traces as
 * further arguments. */
void measure_commands(const struct method *method, const struct trace_set *set,
                      const char *const *const commands[2], double speeds[2]);

#endif
