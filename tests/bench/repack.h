/* The same executions in other packets. */
#ifndef TESTS_BENCH_REPACK_H
#define TESTS_BENCH_REPACK_H

#include "tests/bench/trace_set.h"

struct packing {
    size_t psb_period; /* in bytes, on average; SIZE_MAX for none after the first */
    /* As the native source writes them: no padding and no interrupts, whole addresses, and a TNT
     * packet for each branch that is taken. Otherwise as a CPU does, with no compressed returns. */
    bool is_native;
};

/* Exits with a message on error. */
struct trace_set repack(const struct trace_set *set, struct packing packing);
void repack_free(struct trace_set *set);

#endif
