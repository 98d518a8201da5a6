/* The memo's worst case. */
#ifndef TESTS_BENCH_RANDOM_SET_H
#define TESTS_BENCH_RANDOM_SET_H

#include "tests/bench/trace_set.h"

/* One trace of about `size` bytes, through code in which every branch goes at random. */
struct trace_set random_set(size_t size);

#endif
