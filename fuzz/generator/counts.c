#include "fuzz/generator/counts.h"

#include "fuzz/generator/require.h"

#include <inttypes.h>

void counts_add(struct edge_counts *counts, struct count count)
{
    REQUIRE(ARRAY_RESERVE(counts->list, 1));
    counts->list.items[counts->list.count++] = count;
}

static int compare_edges(const void *left, const void *right)
{
    const struct count *a = left, *b = right;

    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->from != b->from)
        return a->from < b->from ? -1 : 1;
    return (a->to > b->to) - (a->to < b->to);
}

void counts_sort(struct edge_counts *counts)
{
    struct count *items = counts->list.items;
    uint32_t kept = 0;

    if (items)
        qsort(items, counts->list.count, sizeof *items, compare_edges);
    for (uint32_t i = 0; items && i < counts->list.count; i++) {
        if (kept && compare_edges(&items[kept - 1], &items[i]) == 0)
            items[kept - 1].times += items[i].times;
        else
            items[kept++] = items[i];
    }
    counts->list.count = kept;
}

struct collector {
    struct edge_counts *counts;
    bool out_of_memory;
};

static void add_edge(void *context, const struct ptedge_edge *edge)
{
    struct collector *collector = context;

    REQUIRE(edge->count);
    if (ARRAY_RESERVE(collector->counts->list, 1))
        counts_add(collector->counts,
                   (struct count){edge->from.address, edge->to.address, edge->kind, edge->count});
    else
        collector->out_of_memory = true;
}

enum ptedge_status counts_take(ptedge_coverage *coverage, struct edge_counts *counts)
{
    struct collector collector = {counts, false};

    *counts = (struct edge_counts){0};
    enum ptedge_status status = ptedge_coverage_edges(coverage, add_edge, &collector);
    counts_sort(counts);
    return collector.out_of_memory ? PTEDGE_ERROR_MEMORY : status;
}

struct edge_counts counts_of(ptedge_coverage *coverage)
{
    struct edge_counts counts;

    REQUIRE(counts_take(coverage, &counts) == PTEDGE_OK);
    return counts;
}

void counts_drop_starts_and_stops(struct edge_counts *counts)
{
    while (counts->list.count &&
           counts->list.items[counts->list.count - 1].kind >= PTEDGE_EDGE_START)
        counts->list.count--;
}

bool counts_include(const struct edge_counts *whole, const struct edge_counts *part)
{
    for (uint32_t i = 0, k = 0; i < part->list.count; i++) {
        const struct count *wanted = &part->list.items[i];
        while (k < whole->list.count && compare_edges(&whole->list.items[k], wanted) < 0)
            k++;
        bool found = k < whole->list.count && compare_edges(&whole->list.items[k], wanted) == 0;
        uint64_t times = found ? whole->list.items[k].times : 0;
        if (times < wanted->times) {
            fprintf(stderr,
                    "edge %" PRIx64 " to %" PRIx64 " of kind %d: %" PRIu64 " times, not %" PRIu64
                    "\n",
                    wanted->from, wanted->to, wanted->kind, times, wanted->times);
            return false;
        }
    }
    return true;
}
