/* One run of a generated program, and the edges that it has by definition. */
#ifndef FUZZ_GENERATOR_EXECUTION_H
#define FUZZ_GENERATOR_EXECUTION_H

#include "fuzz/generator/counts.h"
#include "fuzz/generator/sample.h"

/* One instruction that ran. */
struct move {
    const struct statement *from, *to;
    bool taken;
    bool lost; /* in an overflow */
};

/* Where a move does not start at the end of the one before, a signal came between them. */
struct execution {
    const struct sample *sample;
    struct move *moves;
    size_t count;
};

/* Runs the program for at least `length` instructions. */
struct execution execution_generate(const struct sample *sample, size_t length, struct dice dice);
void execution_free(struct execution *execution);

static inline bool in_trace(const struct move *move)
{
    return !move->lost && in_filters(move->from);
}

/* The edges, with no starts or stops: those depend on the packing. */
struct edge_counts execution_edges(const struct execution *execution);

#endif
