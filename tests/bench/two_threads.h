/* One long trace on two threads, beside two processes. */
#ifndef TESTS_BENCH_TWO_THREADS_H
#define TESTS_BENCH_TWO_THREADS_H

#include "tests/bench/measure.h"

/* Repeats the set's traces in a file of at least `size` bytes. `speeds` gets that of two threads,
 * then that of two processes that decode a half each. Exits with a message if two threads do not
 * count what one does. */
void measure_two_threads(const struct method *method, const struct trace_set *set, size_t size,
                         double speeds[2]);

#endif
