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

struct speed {
    double megabytes_per_second; /* 0 if the decoder cannot read the set */
    double shares[3];            /* of count_bytes, in the timed part */
};

double clock_seconds(clockid_t clock);

/* Gives each decoder its best of the rounds. They take turns, each time in a new process. */
void measure(const struct method *method, const struct trace_set *set, enum work work,
             const struct decoder *const *decoders, size_t count, struct speed *speeds);

#endif
