#include "base/array.h"
#include "cli/commands.h"
#include "cli/memory.h"
#include "cli/numbers.h"
#include "cli/trace_input.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

struct edge_total {
    uint64_t from, to, count;
};

struct edge_totals {
    struct trace_input input;
    struct image_options image;
    ARRAY(struct edge_total) totals;
    uint32_t merged_count; /* of totals, when they were last merged */
};

static int compare_edges(const void *first, const void *second)
{
    const struct edge_total *a = first, *b = second;

    return a->from != b->from ? (a->from > b->from) - (a->from < b->from)
                              : (a->to > b->to) - (a->to < b->to);
}

static void sort_and_merge(struct edge_totals *edges)
{
    struct edge_total *totals = edges->totals.items;
    uint32_t kept = 0;

    if (!totals)
        return;
    qsort(totals, edges->totals.count, sizeof *totals, compare_edges);
    for (uint32_t i = 0; i < edges->totals.count; i++) {
        if (kept && compare_edges(&totals[kept - 1], &totals[i]) == 0)
            totals[kept - 1].count += totals[i].count;
        else
            totals[kept++] = totals[i];
    }
    edges->merged_count = edges->totals.count = kept;
}

static void add_edge(void *context, const struct ptedge_edge *edge)
{
    struct edge_totals *edges = context;

    if (edge->kind == PTEDGE_EDGE_START || edge->kind == PTEDGE_EDGE_STOP)
        return;
    struct edge_total total = {edge->from.address, edge->to.address, edge->count};
    if (!ARRAY_PUSH(edges->totals, total))
        out_of_memory();
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct edge_totals *edges = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &edges->image;
        return 0;
    case 'j':
        edges->input.extras.threads = jobs_option(state, text, RECORDING_MAX_THREADS);
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "no TRACE is given; '-' is standard input");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int command_edges(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"jobs", 'j', "N", 0, "Split each large raw trace file over N threads", 0}, {0}};
    const struct argp_child children[] = {{&image_options_argp, 0, NULL, 0}, {0}};
    const struct argp argp = {.options = options,
                              .parser = parse_option,
                              .args_doc = "TRACE...",
                              .doc = "Print sorted lines FROM TO COUNT, summed over the traces.",
                              .children = children};
    struct edge_totals edges = {.input.options = &edges.image};
    int first_trace, status = EXIT_SUCCESS;

    argp_parse(&argp, argc, argv, 0, &first_trace, &edges);
    for (int i = first_trace; i < argc; i++) {
        ptedge_coverage *coverage = trace_input_decode(&edges.input, argv[i]);
        if (!coverage)
            status = EXIT_FAILURE;
        else
            trace_input_check_memory(argv[i], ptedge_coverage_edges(coverage, add_edge, &edges));
        if (edges.totals.count / 4 > edges.merged_count)
            sort_and_merge(&edges);
    }
    sort_and_merge(&edges);
    for (uint32_t i = 0; i < edges.totals.count; i++)
        printf("%016" PRIx64 " %016" PRIx64 " %" PRIu64 "\n", edges.totals.items[i].from,
               edges.totals.items[i].to, edges.totals.items[i].count);
    free(edges.totals.items);
    trace_input_free(&edges.input);
    image_options_free(&edges.image);
    return status;
}
