#include "base/array.h"
#include "cli/commands.h"
#include "cli/memory.h"
#include "cli/numbers.h"
#include "cli/trace_input.h"
#include "libdecode/coverage/parallel.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

struct edge_total {
    uint64_t from, to, count;
};

struct edges {
    struct trace_input input; /* first, so that its callback finds the rest */
    struct image_options image;
    unsigned jobs;
    ARRAY(struct edge_total) totals;
    uint32_t merged_count; /* of totals, when they were last merged */
};

static int compare_edges(const void *first, const void *second)
{
    const struct edge_total *a = first, *b = second;

    return a->from != b->from ? (a->from > b->from) - (a->from < b->from)
                              : (a->to > b->to) - (a->to < b->to);
}

static void sort_and_merge(struct edges *edges)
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
    struct edges *edges = context;

    if (edge->kind == PTEDGE_EDGE_START || edge->kind == PTEDGE_EDGE_STOP)
        return;
    if (!ARRAY_RESERVE(edges->totals, 1))
        out_of_memory();
    edges->totals.items[edges->totals.count++] =
        (struct edge_total){edge->from.address, edge->to.address, edge->count};
}

static void show_progress(void *progress, uint64_t bytes)
{
    progress_update(progress, bytes >> 20);
}

static bool feed_in_parallel(struct trace_input *input, int descriptor, uint64_t size,
                             struct progress *progress)
{
    struct parallel_job job = {.descriptor = descriptor,
                               .size = size,
                               .threads = ((struct edges *)input)->jobs,
                               .lead_in = PARALLEL_LEAD_IN,
                               .progress = show_progress,
                               .progress_context = progress};
    enum ptedge_status status = parallel_decode(input->decoder, &job);

    progress_erase(progress);
    if (status != PTEDGE_OK)
        warnx("%s", ptedge_status_text(status));
    return status == PTEDGE_OK;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct edges *edges = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &edges->image;
        return 0;
    case 'j':
        edges->jobs = jobs_option(state, text, PARALLEL_MAX_THREADS);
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
    struct edges edges = {.input.options = &edges.image, .jobs = 1};
    int first_trace, status = EXIT_SUCCESS;

    argp_parse(&argp, argc, argv, 0, &first_trace, &edges);
    if (edges.jobs > 1)
        edges.input.feed_file = feed_in_parallel;
    for (int i = first_trace; i < argc; i++) {
        ptedge_coverage *coverage = trace_input_decode(&edges.input, argv[i]);
        if (!coverage)
            status = EXIT_FAILURE;
        else if (ptedge_coverage_edges(coverage, add_edge, &edges) != PTEDGE_OK)
            errx(EXIT_FAILURE, "%s: out of memory; try a smaller --cache-size", argv[i]);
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
