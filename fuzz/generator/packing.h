/* A model of the CPU's trace unit: one of the many traces that an execution can legally give. */
#ifndef FUZZ_GENERATOR_PACKING_H
#define FUZZ_GENERATOR_PACKING_H

#include "fuzz/generator/execution.h"
#include "fuzz/generator/stream.h"

enum dialect {
    DIALECT_ANY,
    /* Only what libipt 2.0 reads: no newer packets, no deferred TIP for a return, and no compressed
     * return that depends on an uncompressed one having popped the stack. */
    DIALECT_LIBIPT,
};

/* The first `bytes` of the trace prove the first `moves` of the execution. */
struct milestone {
    size_t bytes, moves;
};

struct packing {
    struct trace trace;
    struct ptedge_config config;
    uint64_t overflows;
    ARRAY(struct milestone) milestones;
};

struct packing packing_generate(const struct execution *execution, enum dialect dialect,
                                struct dice dice);

static inline void packing_free(struct packing *packing)
{
    ARRAY_FREE(packing->trace.bytes);
    ARRAY_FREE(packing->milestones);
}

#endif
