/* Edge counts in a form that can be compared. */
#ifndef FUZZ_GENERATOR_COUNTS_H
#define FUZZ_GENERATOR_COUNTS_H

#include "base/array.h"
#include "ptedge/coverage.h"

/* Ample for a generated program, but too small for a pool of huge pages. Neither AddressSanitizer
 * nor a test can watch what is allocated in one. */
#define UNPOOLED_CACHE_SIZE ((size_t)3 << 20)

struct count {
    uint64_t from, to;
    enum ptedge_edge_kind kind;
    uint64_t times;
};

struct edge_counts {
    ARRAY(struct count) list;
};

void counts_add(struct edge_counts *counts, struct count count);

/* Sorts, and adds up what is listed twice. The functions below need sorted counts. */
void counts_sort(struct edge_counts *counts);

/* What a decoder has counted, sorted. The first also serves a decoder that is out of memory. */
enum ptedge_status counts_take(ptedge_coverage *coverage, struct edge_counts *counts);
struct edge_counts counts_of(ptedge_coverage *coverage);

void counts_drop_starts_and_stops(struct edge_counts *counts);

/* Whether `whole` has each edge of `part`, as often or more. Prints the first that it lacks. */
bool counts_include(const struct edge_counts *whole, const struct edge_counts *part);

static inline bool counts_equal(const struct edge_counts *a, const struct edge_counts *b)
{
    return counts_include(a, b) && counts_include(b, a);
}

static inline void counts_free(struct edge_counts *counts)
{
    ARRAY_FREE(counts->list);
}

#endif
